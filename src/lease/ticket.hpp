#pragma once

#include <list>
#include <optional>

#include "lease/lease_state.hpp"
#include "redis/runtime.hpp"

namespace redlock::detail {

class Engine;
class Line;

/// One call's request for a lease. It takes its claims one after another, standing in the `Line`
/// of each. Whoever made it keeps it, and the claims, alive until `finish`.
class Ticket {
public:
    /// `wait` is `Duration::max()` for ever.
    Ticket(Engine& engine, const Claims& claims, Duration wait);
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;

    /// May finish at once.
    void start();
    /// Finishes with `why`, unless it has finished.
    void cancel(const Failure& why);
    /// Follows a `nudge`.
    void claim_turn();

protected:
    virtual ~Ticket() = default;

    /// With a lease, with a failure, or with neither when the lock is busy. The engine does not
    /// touch the ticket afterwards.
    virtual void finish(LeasePtr lease, std::optional<Failure> failure) = 0;
    /// Has the waiting thread call `claim_turn` once it runs; false if there is no such thread.
    /// Until then a thread that is running may use the lock, which saves a thread switch.
    virtual bool nudge() { return false; }

private:
    friend class Line;

    void next_claim();
    void store_token();
    void start_over();
    void on_deadline();
    /// Both are called by the line, which has already taken the ticket out.
    void on_granted(Hold& hold);
    void end(bool acquired, std::optional<Failure> failure);

    Engine& engine_;
    const Claims& claims_;
    const Duration wait_;
    Time started_{};
    Timer timer_;
    std::uint64_t id_ = 0;
    LeasePtr lease_;  // Null before the start and after the end.

    Line* line_ = nullptr;
    std::list<Ticket*>::iterator place_;
    /// Its time is up, and it stays only for the result of an attempt.
    bool overdue_ = false;
};

}  // namespace redlock::detail
