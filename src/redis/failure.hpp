#pragma once

#include <string>
#include <utility>

#include <redlock/error.hpp>

namespace redlock::detail {

/// What a failed command did on the server.
enum class Effect { none, unknown, applied };

/// An error as a value. It becomes an `Error` only on the caller's thread.
struct Failure {
    Errc code = Errc::unavailable;
    std::string message{};
    Effect effect = Effect::none;
    /// The cause is over already, as when a working connection was cut.
    bool retry_at_once = false;

    /// Waiting would not help.
    bool fatal() const { return code != Errc::unavailable; }
    Error error() const { return {code, message}; }
};

}  // namespace redlock::detail
