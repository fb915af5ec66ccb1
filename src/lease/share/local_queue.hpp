#pragma once

#include "lease/acquire/acquisition.hpp"
#include "lease/acquire/caller.hpp"
#include "lease/hold/holds.hpp"
#include "lease/share/fair_places.hpp"
#include "lease/share/passing.hpp"

namespace redlock::detail {

class LocalQueue;
struct Overdue;

/// A caller's wish for one name. The queue marks the caller when it leaves `queued`.
struct QueueEntry : Link<LocalQueue>, Link<Overdue> {
    enum class State { unused, queued, granted, refused };

    explicit QueueEntry(Caller& whose, bool tries_ahead = false)
        : caller{whose}, ahead{tries_ahead} {}

    Caller& caller;
    /// The caller lacks an earlier name, so this is one attempt, and its hold is not lent.
    const bool ahead;
    State state = State::unused;
    bool overdue = false;            ///< It makes one attempt: it is `ahead`, or its time is up.
    LocalQueue* queue = nullptr;     ///< While it is queued.
    std::uint64_t place = 0;         ///< A fair caller's.
    std::shared_ptr<Hold> hold;      ///< Once it is granted `ahead`.
    std::optional<Failure> failure;  ///< Once it is refused, unless the lock is busy.
};

/// The callers of one client that want one name on the same terms, first come first served.
///
/// One `Acquisition` waits on Redis for them all. For a kind with several holders, more make one
/// attempt each beside it: many while Redis grants, and none after it has refused.
///
/// Calls and its parts only change state and mark `self`. All that follows is done in `settle`.
class LocalQueue {
public:
    /// One that is not `shared` has one caller, who will not wait for a release.
    LocalQueue(Session& session, Holds& holds, SpecPtr spec, Settling& self, bool shared);

    const LockSpec& spec() const { return *spec_; }
    std::uint64_t id() const { return id_; }
    bool has_callers() const { return size_ > 0; }
    bool is_asking() const { return !acquisitions_.empty(); }
    Passing& passing() { return passing_; }
    /// Whether a caller that will not wait gets its one whole attempt here.
    bool serves_at_once() const;

    void enter(QueueEntry& entry);
    void refuse(QueueEntry& entry, const std::optional<Failure>& why);
    void on_deadline(QueueEntry& entry);
    /// Follows the caller's `nudge`.
    void claim_turn(QueueEntry& entry);
    void wake(std::uint64_t place);
    void hand_over(const HandOver& message);
    /// Releases what nobody uses, so that the queue can be destroyed.
    void clear();

    /// `contested` is whether other queues have callers for the name. False once it is not needed.
    bool settle(bool contested);

private:
    /// What Redis last said to a caller who is still here.
    enum class Heard { nothing, granted, busy, outage };

    void mark() { session_.runtime().mark(self_); }
    Passing::Demand demand() const { return {size_ > 0, size_ > overdue_count_, is_asking()}; }
    bool may_overtake(Time now) const;
    bool leads(std::uint64_t place) const;
    bool wants_tokens() const;
    void make_overdue(QueueEntry& entry);
    void remove(QueueEntry& entry, QueueEntry::State outcome);
    void serve_locally(QueueEntry& entry);
    Acquisition* acquisition_at(std::uint64_t place) const;
    Acquisition* first_that_is(Acquisition::State state) const;
    void start(std::uint64_t place);
    void discard(const Acquisition& acquisition);
    void on_granted(const Acquisition& winner, bool contested, Time now);
    void on_refused(Acquisition& loser, Time now);
    void offer_idle_hold(Time now);
    void ask(Time now);

    Session& session_;
    Holds& holds_;
    const SpecPtr spec_;
    Settling& self_;
    const std::uint64_t id_ = session_.next_serial();
    const bool passes_on_;
    Timer timer_{Timer::calling<&LocalQueue::mark>(session_.runtime(), this)};

    List<QueueEntry, LocalQueue> entries_;
    List<QueueEntry, Overdue> overdue_;
    std::size_t size_ = 0;
    std::size_t overdue_count_ = 0;
    std::shared_ptr<FairPlaces> fair_;
    Passing passing_;
    std::optional<Time> nudged_at_;  // Since when the first caller could have had the idle hold.

    std::vector<std::shared_ptr<Acquisition>> acquisitions_;
    std::uint64_t last_place_ = 0;
    std::size_t width_;          // How many acquisitions there may be.
    std::size_t followers_ = 0;  // Readers who shared the place that has just had its turn.
    Heard heard_ = Heard::nothing;
    Time refused_until_ = Time::min();  // When the latest run of refusals ended in a grant.
    Time outage_since_{};
    std::unique_ptr<Failure> outage_;
};

}  // namespace redlock::detail
