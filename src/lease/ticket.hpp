#pragma once

#include <optional>

#include "io/runtime.hpp"
#include "lease/lease_state.hpp"

namespace redlock::detail {

class Engine;
class LocalQueue;
struct Overdue;

/// One call's request for a lease. Whoever made it keeps it, and the specs, alive until `finish`.
///
///   state      leaves for   when
///   early      queued       it is for a job, and a period that was about to begin has
///   queued     queued       it has one name, and enters the `LocalQueue` of the next
///   queued     storing      it has all of several names, and stores their common token
///   storing    queued       that failed, or a name was lost: it starts over
///   any        finished     it has its lease, its time is up, or it has failed or is cancelled
class Ticket : public Link<Engine>, public Link<LocalQueue>, public Link<Overdue> {
public:
    /// `wait` is `Duration::max()` for ever. A `punctual` ticket ends when that is over, even if
    /// nothing is known of the lock by then.
    Ticket(Engine& engine, const Specs& specs, Duration wait, bool punctual = false);

    /// May finish at once.
    void start();
    /// Finishes with `why`, unless it has finished.
    void cancel(const Failure& why);
    /// Follows a `nudge`.
    void claim_turn();

protected:
    virtual ~Ticket() = default;
    Engine& engine() const { return engine_; }

    /// With a lease, with a failure, or with neither when the lock is busy. It must not throw. The
    /// engine does not touch the ticket afterwards.
    virtual void finish(LeasePtr lease, std::optional<Failure> failure) = 0;
    /// Has the waiting thread call `claim_turn` once it runs; false if there is no such thread.
    /// Until then a thread that is running may use the lock, which saves a thread switch.
    virtual bool nudge() { return false; }
    /// Whether it goes on waiting for a job that is done and does not come round again.
    virtual bool awaits_forgetting() const { return wait_ == Duration::max(); }
    /// Whether the latest refusal was that of a job that is done.
    bool found_job_done() const { return job_done_; }

private:
    friend class Engine;
    friend class LocalQueue;

    void await_imminent_period();
    void begin_wait();
    bool gives_up_on_job(Duration done_for, Time now);
    void next_name();
    void store_token();
    void start_over();
    void on_deadline();
    Failure unanswered() const;
    /// Both are called by the queue, which has already taken the ticket out.
    void on_granted(Hold& hold);
    void end(bool acquired, std::optional<Failure> failure);
    /// Finishes for lack of memory, after the queues were destroyed.
    void abort() noexcept;

    Engine& engine_;
    const Specs& specs_;
    const Duration wait_;
    const bool punctual_;
    Time started_{};
    Timer timer_;
    std::uint64_t id_ = 0;
    LeasePtr lease_;  // The names that it has so far.

    LocalQueue* queue_ = nullptr;  // Set while it is queued.
    std::uint64_t place_ = 0;      // A fair caller's.
    bool early_ = false;
    bool job_done_ = false;
    bool overdue_ = false;  // Its time is up, and it stays only for an attempt's result.
};

}  // namespace redlock::detail
