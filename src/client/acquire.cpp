#include "client/access.hpp"
#include "locks/kinds.hpp"

namespace redlock {
namespace detail {
namespace {

class BlockingTicket final : public Ticket {
public:
    BlockingTicket(const Target& target, Duration wait)
        : Ticket{target.core->engine(), target.specs, {wait}, &target.predecessors},
          target_{target} {}

    Lease acquire() {
        if (Reactor::jobs_of_this_thread() != nullptr) {
            throw Error{Errc::deadlock, "an executor's post must not wait for a lock"};
        }
        wait_for_finish();
        if (failure_) about(*target_.specs.front(), *failure_).raise();
        if (granted_) granted_->fork_generation = target_.core->generation();
        Lease lease = Access::lease(target_.core, std::move(granted_));
        begin_run_and_wait(lease);
        return lease;
    }

private:
    void wait_for_finish() {
        const Reactor::Caller caller{reactor_};
        try {
            reactor_.run_and_wait(sleeper_, [this] { start(); });
            while (!finished()) {
                reactor_.run_and_wait(sleeper_, [this] {
                    awake_ = false;
                    finished() ? reactor_.wake(sleeper_) : claim_turn();
                });
            }
        } catch (...) {
            // Only `pthread_cancel` unwinds from there.
            reactor_.cancel_wait(sleeper_, [this] { withdraw(); });
            throw;
        }
    }

    bool finished() {
        const std::lock_guard lock{finished_mutex_};
        return finished_;
    }

    void withdraw() {
        cancel({Errc::cancelled, {}});
        if (!granted_) return;
        granted_->undelivered = true;
        engine().holds.release(*granted_, nullptr);
    }

    void finish(LeasePtr granted, std::optional<Failure> why) override {
        granted_ = std::move(granted);
        failure_ = std::move(why);
        // A thread that a nudge has woken may return, and destroy the ticket, once this is set.
        const bool must_wake = !awake_;
        {
            const std::lock_guard lock{finished_mutex_};
            finished_ = true;
        }
        if (must_wake) reactor_.wake(sleeper_);
    }

    bool nudge() override {
        if (!std::exchange(awake_, true)) reactor_.wake(sleeper_);
        return true;
    }

    const Target& target_;
    Reactor& reactor_ = target_.core->reactor();
    LeasePtr granted_;
    std::optional<Failure> failure_;
    Reactor::Sleeper sleeper_;
    bool awake_ = false;  // Nudged, and yet to claim its turn.
    // This orders the last holder's writes before the caller's. ThreadSanitizer sees a mutex even
    // in a library that was built without it, but not an atomic.
    std::mutex finished_mutex_;
    bool finished_ = false;
};

}  // namespace

Failure about(const LockSpec& spec, Failure failure) {
    if (failure.code == Errc::conflict) failure.message = describe_conflict(spec, failure.message);
    failure.message = "lock " + quote(spec.name()) + ": " + failure.message;
    return failure;
}

Lease acquire(const Target& target, Duration wait) {
    target.core->check_process();
    return BlockingTicket{target, wait}.acquire();
}

Lease acquire_run(const Target& target, Duration wait, bool& done) {
    target.core->check_process();
    BlockingTicket ticket{target, wait};
    ticket.until_done = true;
    Lease lease = ticket.acquire();
    done = ticket.found_job_done;
    return lease;
}

}  // namespace detail

std::string Acquirable::name() const { return std::string{handle_.target->specs.front()->name()}; }

Lease Acquirable::try_acquire_for(Timeout wait) const {
    return detail::acquire(*handle_.target, wait.value());
}

}  // namespace redlock
