#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <redlock/options.hpp>

#include "io/time.hpp"

// When a lease ends, when to renew it, and when to ask again. Nothing here reads a clock.

namespace redlock::detail {

/// How often a waiter renews its place on Redis, and how long queue.lua keeps it without that.
inline constexpr Duration refresh_interval = 1s;
inline constexpr Duration place_life = 2500ms;

/// How far a server's clock may run ahead of ours over `duration`, with its rounding.
constexpr Duration drift_over(Duration duration) { return duration / 100 + 2ms; }

/// A server cannot have started counting before the request was sent.
constexpr Time valid_until(Time sent, Duration duration) {
    return sent + duration - drift_over(duration);
}

/// What to ask of a server in order to be valid for `wanted`.
constexpr Duration with_drift(Duration wanted) { return wanted + wanted / 99 + 3ms; }

/// A third of the lease later, and a little early so that renewals share their packets.
constexpr Time next_renewal(Time last_sent, Duration lease) {
    const Time due = last_sent + lease / 3;
    return due - due.time_since_epoch() % std::min<Duration>(lease / 100, 10ms);
}

/// `first`, doubled for each try after the first, up to `longest`.
constexpr Duration doubled(Duration first, unsigned tries, Duration longest) {
    for (; tries > 1 && first < longest; --tries) first *= 2;
    return std::min(first, longest);
}

}  // namespace redlock::detail
