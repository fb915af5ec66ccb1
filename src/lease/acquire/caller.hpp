#pragma once

#include "lease/acquire/waiter.hpp"
#include "lease/hold/lease_state.hpp"

namespace redlock::detail {

/// What the parts of the engine know of a `Ticket`. They mark it when they have news for it.
class Caller : public Settling {
public:
    /// Has the waiting thread claim its turn once it runs; false if there is no such thread. Until
    /// then a thread that is running may use the lock, which saves a thread switch.
    virtual bool nudge() { return false; }

    Failure unanswered() const {
        return {Errc::unavailable,
                "Redis did not answer within the wait of " + describe(patience.wait)};
    }

    const Specs& specs;
    Patience patience;
    LeasePtr gathered;  ///< The names that it has so far.
    /// Even an endless wait is over once a job is done for good.
    bool until_done = false;
    bool found_job_done = false;  ///< By the latest refusal.

protected:
    Caller(const Specs& wanted, Patience how_long) : specs{wanted}, patience{how_long} {}
    ~Caller() = default;
};

/// Gets a caller its names, and adds them to its lease in their order.
class Source {
public:
    enum class Progress { pending, complete, refused };

    virtual ~Source() = default;
    /// Acts on any news, or starts. After `refused`, `failure` is empty if the lock is busy.
    virtual Progress advance(std::optional<Failure>& failure) = 0;
    /// The caller's time is up.
    virtual void on_deadline() = 0;
    /// Releases what is not in the lease yet. It may then start again.
    virtual void stop() = 0;
};

}  // namespace redlock::detail
