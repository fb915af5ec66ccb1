#pragma once

#include <optional>

#include "lease/protocol/script_requests.hpp"
#include "lease/protocol/timing.hpp"

// When to ask, pause and give up. Nothing here does I/O or reads a clock.

namespace redlock::detail {

/// What is known after an attempt that did not win.
struct Refusal {
    // Of that attempt.
    bool outage = false;
    bool cut = false;         ///< Its connection broke, and a new one may well work.
    bool split = false;       ///< Some servers granted.
    bool other_seat = false;  ///< The servers would grant another seat.
    /// It is no answer for the callers: the server is new, or rivals have split the vote.
    bool unsettled = false;
    bool unheard = false;  ///< The holder is a pool that did not hear the request for the name.
    Duration changes_in =
        Duration::max();  ///< When the lock will change by itself, as by an expiry.
    Duration round_trip{};

    // Of the wait.
    unsigned repeats = 0;       ///< Attempts made at once, since the last pause.
    unsigned refusals = 0;      ///< Busy answers so far.
    unsigned setbacks = 0;      ///< Outages or splits in a row.
    bool chased_seats = false;  ///< It has once asked for seat after seat in vain.
    bool queues = false;        ///< The waiter has a place to refresh.
    bool hearing = false;       ///< A release would wake it.
    bool stale = false;         ///< The lock may have changed since the attempt was sent.
};

enum class Next {
    ask,            ///< Again, at once.
    await_release,  ///< And then ask: the attempt may have met this client's own ending hold.
    pause,
    report,  ///< Tell the callers, who may give up.
};

/// Counts the refusal, and says what follows it.
constexpr Next next_after(Refusal& last, bool overtook_release) {
    constexpr unsigned longest_chase = 12;
    const unsigned seat_repeats = last.chased_seats ? 2 : longest_chase;
    const unsigned most_repeats = last.other_seat ? seat_repeats : last.cut ? 4 : 0;
    if (++last.repeats <= std::min(most_repeats, last.setbacks == 0 ? UINT32_MAX : 1))
        return Next::ask;
    if (overtook_release && !last.outage) return Next::await_release;
    last.chased_seats = last.chased_seats || last.repeats > longest_chase;
    last.repeats = 0;
    last.split = last.split || most_repeats > 0;
    last.setbacks = last.outage || last.split ? last.setbacks + 1 : 0;
    last.refusals += last.outage ? 0 : 1;
    return last.unsettled ? Next::pause : Next::report;
}

/// Waiters that chase seats on which the servers disagree would wake each other without end.
constexpr bool heeds_wake_up(const Refusal& last) {
    return !(last.other_seat || last.cut) || last.setbacks <= 1;
}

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

/// How long a caller waits.
struct Patience {
    Duration wait;  ///< `max()` for ever.
    /// It ends when the wait is over, even if nothing is known of the lock by then.
    bool ends_at_deadline = false;
    Time started{};
    /// Its time is up, and it stays only for an attempt's result.
    bool overdue = false;
};

/// Whether a caller stops waiting in an outage that began at `since`. One with a deadline of its
/// own waits for that.
inline bool gives_up(const Patience& caller, const Failure& why, Time since,
                     Duration outage_timeout, Time now) {
    if (caller.overdue || why.fatal()) return true;
    return caller.wait == Duration::max() && !why.is_grace() &&
           now - std::max(since, caller.started) >= outage_timeout;
}

/// Whether a caller stops waiting for a job that is done, and comes round again after `done_for`.
constexpr bool gives_up_on_job(const Patience& caller, Duration done_for, Time now) {
    return done_for > 0s && caller.wait != Duration::max() &&
           caller.wait - (now - caller.started) < done_for;
}

/// The order of a waiter that has a place. The servers of a quorum disagree on who is first, and a
/// waiter that polls would be late for its turn.
constexpr Order order_in_place(bool one_order, bool hearing) {
    return !hearing ? Order::poll : one_order ? Order::queue : Order::any;
}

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

}  // namespace redlock::detail
