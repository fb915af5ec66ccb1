#pragma once

#include <new>
#include <string>
#include <utility>

#include <redlock/error.hpp>

#include "io/time.hpp"

namespace redlock::detail {

/// What a failed command did on the server.
enum class Effect { none, unknown, applied };

/// Causes that code has to tell apart from others with the same `Errc`.
enum class Cause : unsigned char {
    other,
    no_connection,
    idle_link,
    replica,
    no_memory,
    no_script,
    withheld,     ///< The command was not sent, because of `scripts_only`.
    grace,        ///< The server grants nothing yet, after a restart or a failover.
    first_grace,  ///< Like `grace`, but the server shows no sign of an earlier life.
    unconfirmed,  ///< The server answers, but may no longer be the master.
};

/// An error as a value. It becomes an exception only on the caller's thread.
struct Failure {
    Errc code = Errc::unavailable;
    std::string message{};
    Effect effect = Effect::none;
    /// The cause is over already, as when a working connection was cut.
    bool retry_at_once = false;
    Cause cause = Cause::other;
    /// How long the cause will last, if that is known.
    Duration lasts = Duration::max();

    static Failure caused_by(Cause cause, Errc code, std::string message) {
        return {code, std::move(message), Effect::none, false, cause};
    }
    static Failure out_of_memory() { return caused_by(Cause::no_memory, Errc::unavailable, {}); }

    /// Waiting would not help.
    bool fatal() const { return code != Errc::unavailable; }
    bool is_grace() const { return cause == Cause::grace || cause == Cause::first_grace; }
    std::error_code error_code() const noexcept {
        if (cause == Cause::no_memory) return make_error_code(std::errc::not_enough_memory);
        return code;
    }
    [[noreturn]] void raise() const {
        if (cause == Cause::no_memory) throw std::bad_alloc{};
        throw Error{code, message};
    }
};

}  // namespace redlock::detail
