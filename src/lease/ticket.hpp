#pragma once

#include "lease/acquire/takeover.hpp"
#include "lease/share/gathering.hpp"

namespace redlock::detail {

class Ticket;

inline Failure client_closed() { return {Errc::cancelled, "the client was closed"}; }

/// What a ticket works with. `Engine` is the one kind of it.
struct EngineParts {
    EngineParts(Deployment& deployment, Identity identity, std::shared_ptr<LeaseCommons> commons)
        : session{deployment, std::move(identity)}, holds{session, std::move(commons)} {}

    Session session;
    Holds holds;
    Queues queues{session, holds};
    List<Ticket> tickets;
};

/// One call's request for a lease. Whoever made it keeps it, and what it refers to, alive until
/// `finish`.
///
///   state      leaves for   when
///   early      gathering    a job's period that was about to begin has, or there was none
///   gathering  storing      it has all of several names, whose counters lack their common token
///   storing    gathering    that failed, or a name was lost: it starts over
///   any        finished     it has its lease, its time is up, or it has failed or is cancelled
class Ticket : public Caller, public Link<Ticket> {
public:
    /// With `predecessors`, it takes over their holds.
    Ticket(EngineParts& engine, const Specs& wanted, Patience how_long,
           const Predecessors* predecessors = nullptr);

    void start();
    /// Finishes with `why`, unless it has finished.
    void cancel(const Failure& why);
    /// Follows a `nudge`.
    void claim_turn() { gathering_.claim_turn(); }
    /// The first step after a failed allocation: releases what it has got.
    void release_all();
    /// Finishes for lack of memory, after the queues were destroyed.
    void abort() noexcept;

protected:
    virtual ~Ticket() = default;
    EngineParts& engine() const { return engine_; }

    /// With a lease, with a failure, or with neither when the lock is busy. It must not throw. The
    /// engine does not touch the ticket afterwards.
    virtual void finish(LeasePtr lease, std::optional<Failure> failure) = 0;

private:
    enum class State { unstarted, early, gathering, storing, finished };

    Source& source() { return takeover_ ? static_cast<Source&>(*takeover_) : gathering_; }
    void settle() override;
    void await_imminent_period();
    void begin_wait();
    bool needs_storing() const;
    void store_token();
    void start_over(std::optional<Failure> why);
    void on_timer();
    void report_long_wait();
    void end(bool acquired, std::optional<Failure> failure);

    EngineParts& engine_;
    Session& session_ = engine_.session;
    State state_ = State::unstarted;
    Timer timer_{Timer::calling<&Ticket::on_timer>(session_.runtime(), this)};
    Timer long_wait_{Timer::calling<&Ticket::report_long_wait>(session_.runtime(), this)};
    std::uint64_t id_ = 0;
    Gathering gathering_{session_.deployment, engine_.queues, *this};
    std::unique_ptr<Takeover> takeover_;
};

}  // namespace redlock::detail
