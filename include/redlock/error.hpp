#pragma once

#include <string>
#include <system_error>

#include <redlock/detail/export.hpp>

namespace redlock {

/// Why a call failed. A busy lock is not a failure. Values are only ever appended.
enum class Errc {
    invalid_argument = 1,  ///< A name, option or URL cannot be used.
    unavailable,           ///< Too few servers answered in time. Trying again may work.
    auth,                  ///< The login was refused, or the user lacks a right.
    tls,                   ///< A certificate was refused, or could not be loaded.
    protocol,              ///< The peer does not speak as Redis does.
    misconfigured,         ///< The server is not what the URL says, or hiredis not as compiled.
    server,                ///< Redis refused the command: it is out of memory, say.
    conflict,              ///< Another client uses this name with another count or period.
    deadlock,              ///< The calling thread already holds this name.
    lost,                  ///< The lease is not held.
    cancelled,             ///< The wait was cancelled, or the client closed.
    forked,                ///< The client was used before `fork()`; make a new one.
};

/// Every public enum has a `to_string`, which gives the enumerator's name.
[[nodiscard]] REDLOCK_API std::string to_string(Errc code);

REDLOCK_API const std::error_category& error_category() noexcept;

inline std::error_code make_error_code(Errc code) noexcept {
    return {static_cast<int>(code), error_category()};
}

/// The library's one exception. `what()` names the server, the cause and the mend, and never
/// holds a password or an owner id.
class REDLOCK_API Error : public std::system_error {
public:
    Error(Errc code, const std::string& message);

    Errc errc() const noexcept { return static_cast<Errc>(code().value()); }
    const char* what() const noexcept override;

private:
    std::runtime_error message_;  // A string whose copy cannot throw.
};

}  // namespace redlock

template <>
struct std::is_error_code_enum<redlock::Errc> : std::true_type {};
