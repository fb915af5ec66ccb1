#include "client/access.hpp"

namespace redlock {
namespace detail {
namespace {

class BlockingTicket final : public Ticket {
public:
    BlockingTicket(Core& core, const Specs& specs, Duration wait)
        : Ticket{core.engine(), specs, wait}, reactor_{core.reactor()} {}

    void run() {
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
            reactor_.abandon(sleeper_, [this] { withdraw(); });
            throw;
        }
    }

    LeasePtr lease;
    std::optional<Failure> failure;

private:
    bool finished() {
        const std::lock_guard lock{finished_mutex_};
        return finished_;
    }

    void withdraw() {
        cancel({Errc::cancelled, {}});
        if (!lease) return;
        lease->abandoned = true;
        engine().release(*lease, nullptr);
    }

    void finish(LeasePtr granted, std::optional<Failure> why) override {
        lease = std::move(granted);
        failure = std::move(why);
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

    Reactor& reactor_;
    Reactor::Sleeper sleeper_;
    bool awake_ = false;  // Nudged, and yet to claim its turn.
    // This orders the last holder's writes before the caller's. ThreadSanitizer sees a mutex even
    // in a library that was built without it, but not an atomic.
    std::mutex finished_mutex_;
    bool finished_ = false;
};

}  // namespace

Failure about(const LockSpec& spec, Failure failure) {
    if (failure.code == Errc::conflict) {
        failure.message =
            "other clients hold it with " + failure.message + ", and this one asks for " +
            spec.rule.substr(0, spec.rule.find(' ')) +
            (spec.permits > 0 ? "; make them agree, or make it resizable" : "; make them agree");
    }
    failure.message = "lock " + quote(spec.name()) + ": " + failure.message;
    return failure;
}

Lease acquire(const Target& target, Duration wait) {
    target.core->check_process();
    BlockingTicket ticket{*target.core, target.specs, wait};
    ticket.run();
    if (ticket.failure) about(*target.specs.front(), *ticket.failure).raise();
    if (ticket.lease) ticket.lease->fork_generation = target.core->generation();
    return Access::lease(target.core, std::move(ticket.lease));
}

}  // namespace detail

Lease Acquirable::try_acquire_for(Timeout wait) const {
    return detail::acquire(*handle_.target, wait.value());
}

}  // namespace redlock
