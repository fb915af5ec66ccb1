#pragma once

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "lease/acquisition.hpp"
#include "lease/hold.hpp"
#include "lease/pool.hpp"
#include "lease/ticket.hpp"

namespace redlock::detail {

/// Tickets of one client that wait for one name with one place on Redis, and the hold that they
/// take in turn. Tickets that cannot share, such as fair ones and readers, have a line each.
///
/// Between two users the hold is idle. It is kept so for a short turn while tickets wait, or for
/// longer by a pool, and is otherwise released.
class Line : public std::enable_shared_from_this<Line> {
public:
    /// The engine's list of the lines for one key, shared ones first.
    using Siblings = std::list<std::shared_ptr<Line>>;

    /// How long a pool leaves alone a name that others want.
    static constexpr Duration pool_pause = 500ms;

    Line(Engine& engine, ClaimPtr claim, bool shared, Siblings& siblings);

    const Claim& claim() const { return *claim_; }
    bool shared() const { return shared_; }
    bool in_pool() const { return pooling_ && pooling_->place; }
    /// Whether a ticket that will not wait gets its one whole attempt here.
    bool serves_at_once() const;

    // From tickets.
    void enter(Ticket& ticket);
    void dismiss(Ticket& ticket, const std::optional<Failure>& why);
    void on_deadline(Ticket& ticket);
    void on_claim(Ticket& ticket);

    // From the acquisition.
    bool will_wait() const { return tickets_.size() > overdue_; }
    bool pooled() const;
    bool wants_tokens() const;
    bool has_other_waiters() const;
    bool has_earlier_waiter() const;
    std::vector<Acquisition*> riders_for(const Acquisition& driver) const;
    void on_granted(Grant grant);
    /// With no failure, the lock is busy.
    void on_refused(const std::optional<Failure>& failure);

    // From the engine, the hold and the pool.
    /// The hold's user is done with it. `done` may be empty, or be called at once.
    void take_back(Stake::Released done);
    /// Stops the hold, whose user has lost it and will release it.
    void drop_hold();
    /// Releases the hold.
    void give_up(Stake::Released done = nullptr);
    /// Stops keeping the hold for the pool, and keeps none for `pause`.
    void leave_pool(Duration pause);
    void close();

    Siblings::iterator place;  // Set by the engine.

private:
    /// What only a line with a pool needs.
    struct Pooling {
        std::optional<Pool::Place> place{};
        Time paused_until{};
        Time listen_at{};
        std::uint64_t low_on_tokens = 0;
        bool reserving = false;
    };

    bool idle() const { return hold_ && hold_->user() == nullptr; }
    Time keep_until() const;
    bool can_lend(Time now) const;

    void advance();
    Time tend_idle_hold(Time now);
    void offer(Time now);
    void lend(Ticket& ticket, Time now);
    void reserve_tokens();
    void remove(Ticket& ticket);
    template <class Predicate>
    void end_tickets(Predicate should_end, const std::optional<Failure>& why);

    Engine& engine_;
    const ClaimPtr claim_;
    Siblings* siblings_;  // Null once the line is finished.
    Timer timer_;
    std::list<Ticket*> tickets_;
    std::size_t overdue_ = 0;
    std::shared_ptr<Acquisition> acquisition_;
    std::shared_ptr<Hold> hold_;
    std::unique_ptr<Pooling> pooling_;
    std::unique_ptr<Failure> outage_;  // Why the last attempt failed.

    Time outage_since_{};
    Time granted_at_{};
    Time turn_ends_{};
    Time idle_since_{};
    Time offered_at_ = never;  // When the head could first have had the idle hold.
    Time quiet_until_{};       // No acquisition starts before.
    const bool shared_;
    bool refused_ = false;
    bool hot_ = false;
};

}  // namespace redlock::detail
