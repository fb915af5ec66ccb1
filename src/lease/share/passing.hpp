#pragma once

#include "lease/share/pool.hpp"

namespace redlock::detail {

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

/// The hold that the callers of one `LocalQueue` pass among them, with no command, and that their
/// pool may keep.
///
///   state       leaves for   when
///   open        lent         Redis grants, and the first caller gets the hold
///   lent        idle         its user is done, and another caller or a pool wants it
///   idle        lent         a caller takes it
///   lent, idle  releasing    it is not to be kept, and callers wait; they ask once it is released
///   lent, idle  open         it is not to be kept and nobody waits, or it is lost
///   releasing   open         Redis has answered the release
class Passing {
public:
    enum class State { open, lent, idle, releasing };
    /// What the queue's callers are doing.
    struct Demand {
        bool any;
        bool will_wait;
        bool asking;  ///< They are asking Redis.
    };

    /// `queue` is marked whenever `follow` has something to do. `pool` is whether to use the
    /// spec's.
    Passing(Session& session, const LockSpec& spec, Settling& queue, bool pool);
    ~Passing();

    State state() const { return state_; }
    /// A caller was waiting when the last user was done.
    bool hot() const { return hot_; }
    bool will_pool() const { return pooled_ && pooled_->wanted(); }
    bool in_pool() const { return pooled_ && pooled_->kept(); }
    /// The callers do not ask Redis before then.
    Time quiet_until() const { return state_ == State::releasing ? never : quiet_until_; }
    /// Until when it is needed while there are no callers.
    Time needed_until() const;
    /// The present user, while it is lent.
    LeaseState* user() const { return hold_ ? hold_->user() : nullptr; }

    /// Takes a new hold, and lends it. `turn` is how long it may then be passed on.
    void keep(std::shared_ptr<Hold> hold, Duration turn, bool may_pool, LeaseState& lease,
              Time now);
    bool can_lend(const Demand& demand, Time now) const;
    void lend(LeaseState& lease, Time now);
    /// Keeps or releases a hold that is not in use. Returns when to call again.
    Time follow(const Demand& demand, Time now);
    /// Others want the name, so the pool is not to keep it.
    void leave_pool();
    /// Releases the hold unless it is in use.
    void clear();

private:
    Time kept_until(const Demand& demand) const;
    void release(const Demand& demand, Time now);
    std::shared_ptr<Hold> let_go(State next);

    Session& session_;
    Keeper keeper_;
    State state_ = State::open;
    std::shared_ptr<Hold> hold_;  // While it is lent or idle.
    std::unique_ptr<PooledName> pooled_;
    Time granted_at_{};
    Time turn_ends_{};
    Time quiet_until_{};
    unsigned releases_ = 0;  // Unanswered ones, whose handlers refer to this.
    bool hot_ = false;
};

}  // namespace redlock::detail
