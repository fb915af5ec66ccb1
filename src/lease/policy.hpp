#pragma once

#include <optional>

#include "io/failure.hpp"
#include "lease/timing.hpp"

// The engine's decisions about waiting and sharing. Nothing here has state or reads a clock.

namespace redlock::detail {

/// How an attempt treats those who are in the queue on Redis.
enum class Order {
    fair,      ///< Waits its turn, and lets nobody overtake it.
    queue,     ///< Waits its turn.
    overtake,  ///< Goes first, unless the head has been overtaken too often.
    any,       ///< Ignores them, but for a writer before readers, or a heavy waiter.
    follow,    ///< Ignores them: the place that it shared has just had its turn.
};

/// `keeps_turn` says that there is one queue, and that the waiter will be woken for its turn. The
/// servers of a quorum disagree on who is first, and a waiter that polls would be late.
constexpr Order order_for(bool fair, bool names_place, bool has_place, bool keeps_turn) {
    if (fair) return Order::fair;
    if (!names_place) return Order::overtake;
    return has_place && !keeps_turn ? Order::any : Order::queue;
}

/// What is known after an attempt that did not win.
struct Refusal {
    bool outage = false;
    /// Some servers granted, or they offer other seats.
    bool split = false;
    /// The holder is a pool that did not hear the request for the name.
    bool unheard = false;
    /// When the lock will change by itself, as by an expiry.
    Duration changes_in = Duration::max();
    Duration round_trip{};
    unsigned refusals = 0;  ///< Busy answers so far.
    unsigned setbacks = 0;  ///< Outages or splits in a row.
    bool queues = false;    ///< The waiter has a place to refresh.
    bool hearing = false;   ///< A release would wake it.
    bool stale = false;     ///< The lock may have changed since the attempt was sent.
};

/// `fixed`, and between half of `jittered` and all of it, but no more than `limit`.
struct Pause {
    Duration fixed{};
    Duration jittered{};
    Duration limit = Duration::max();
};

constexpr Pause pause_after(const Refusal& last, const LockOptions& options) {
    // The end of a grace is known, and is not to be missed.
    if (last.outage && last.changes_in <= 500ms) return {last.changes_in};
    if (last.outage) return {0s, doubled(10ms, last.setbacks, 200ms)};
    const Duration limit = last.queues ? refresh_interval : Duration::max();
    // Those who split a vote must not all come back together.
    const Duration scatter =
        last.split ? doubled(4 * last.round_trip + 1ms, last.setbacks, refresh_interval) : 0s;
    if (options.wait == Wait::retry) return {options.retry_delay, scatter, limit};
    if (options.wait == Wait::backoff) {
        const Duration longest = std::max(options.retry_delay, options.max_retry_delay);
        return {0s, doubled(options.retry_delay, last.refusals, longest), limit};
    }
    if (last.split || last.stale) return {0s, scatter};
    const Duration change = std::min(last.changes_in, refresh_interval - 1ms) + 1ms;
    if (last.hearing && !last.unheard) return {change};
    return {0s, doubled(2ms, last.refusals, last.hearing ? refresh_interval : 50ms), change};
}

/// Whether a caller stops waiting after a refusal. `outage_ends_it` is when it has ridden out an
/// outage for long enough; a caller with a deadline of its own waits for that.
inline bool gives_up(const std::optional<Failure>& failure, Time outage_ends_it, Time now) {
    return failure && (failure->fatal() || now >= outage_ends_it);
}

/// Rivals for one predecessor can split its servers among them, so that none wins. They give their
/// shares back and try again, but only a few times: a rival may have won after all.
constexpr bool contests_again(const Refusal& last) { return last.split && last.refusals < 6; }

/// Whether a grant that a release hands over still leaves nearly the whole lease, which counts from
/// when the waiter last asked.
constexpr bool accepts_hand_over(Duration since_asking, Duration lease) {
    return since_asking <= std::min<Duration>(lease / 8, 500ms);
}

/// How long a hold that was handed over must last for its release to leave the lock free for a
/// moment, in place of handing it on. Other libraries poll and join no queue, so otherwise they
/// would never get it. A gap lasts a round trip and the waking of a thread. With `chance` drawn
/// from 0 to 99, the lock is free for about 1% of the time.
constexpr Duration gap_after(Duration round_trip, std::uint64_t chance) {
    return (round_trip + 200us) * static_cast<int>(chance);
}

/// How long a client's callers pass a hold among them before other clients get a turn.
constexpr Duration turn_length(Duration round_trip) {
    return std::clamp<Duration>(4 * round_trip, 5ms, 100ms);
}

/// After a turn the name stays free for a part of it, or pollers would never find it so.
constexpr Duration rest_after(Duration turn) { return std::min<Duration>(turn / 16, 5ms); }

/// A hold that is between two users.
struct IdleHold {
    Time deadline;
    Duration lease;
    /// A caller is waiting, and there is a token for it.
    bool has_taker;
    Time turn_ends;
    /// Set if a pool keeps it.
    std::optional<Time> pooled_until;
};

/// Until when the hold may be kept. A lease that is passed on should not start out nearly over.
constexpr Time keep_until(const IdleHold& hold) {
    const Time wanted_until = hold.pooled_until.value_or(hold.has_taker ? hold.turn_ends : Time{});
    return std::min(wanted_until, hold.deadline - hold.lease / 2);
}

}  // namespace redlock::detail
