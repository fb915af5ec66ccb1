#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "lease/acquisition.hpp"
#include "lease/fair_places.hpp"
#include "lease/pool.hpp"
#include "lease/ticket.hpp"

namespace redlock::detail {

/// The callers of one client that want one name on the same terms, first come first served.
///
/// One `Acquisition` waits on Redis for them all. For a kind with several holders, more make one
/// attempt each beside it: many while Redis grants, and none after it has refused.
///
/// If callers can pass a hold among them, the queue also follows that hold:
///
///   state       leaves for   when
///   open        lent         Redis grants, and the first caller gets the hold
///   lent        idle         its user is done, and another caller or a pool wants it
///   idle        lent         a caller takes it
///   lent, idle  releasing    it is not to be kept, and callers wait; they ask once it is released
///   lent, idle  open         it is not to be kept and nobody waits, or it is lost
///   releasing   open         Redis has answered the release
///
/// Events change the state and mark the queue; `settle` does what follows, and ends the queue.
class LocalQueue final : public Settling {
public:
    /// With a `private_id` it is not shared: it has one caller, who will not wait for a release.
    LocalQueue(Engine& engine, SpecPtr spec, std::uint64_t private_id);

    const LockSpec& spec() const { return *spec_; }
    std::uint64_t id() const { return id_; }
    bool shared() const { return shared_; }
    bool has_callers() const { return size_ > 0; }
    bool in_pool() const { return pooled_ && pooled_->kept(); }
    /// Whether a caller that will not wait gets its one whole attempt here.
    bool serves_at_once() const;
    void mark();

    // From tickets.
    void enter(Ticket& ticket);
    void dismiss(Ticket& ticket, const std::optional<Failure>& why);
    void on_deadline(Ticket& ticket);
    void on_turn_claimed(Ticket& ticket);

    // From acquisitions and fair places.
    bool needs_place(std::uint64_t place) const {
        return will_wait() || (fair_ && fair_->may_be_taken(place));
    }
    bool will_pool() const { return pooled_ && pooled_->wanted(); }
    bool wants_tokens() const;
    bool is_asking(std::uint64_t place) const { return acquisition_at(place) != nullptr; }
    /// Whether the acquisition of this place is the one that goes on waiting after a refusal.
    bool leads(std::uint64_t place) const {
        return fair_ ? place == tickets_.front().place_ : place != 0;
    }
    std::string waiter_id(std::uint64_t place);
    void on_granted(Acquisition& winner, const Grant& grant);
    /// With no failure, the lock is busy. A job may be done for a time.
    void on_refused(const std::optional<Failure>& failure, Duration done_for);

    // From the engine and the hold.
    void wake(std::uint64_t place);
    void hand_over(std::uint64_t place, std::uint64_t request, std::uint64_t token);
    /// The hold's user is done with it. `done` may be empty, or be called at once.
    void take_back(OwnerRecord::Released done);
    /// Releases the hold.
    void give_up(OwnerRecord::Released done = nullptr);
    /// Stops the hold, whose user has lost it and will release it.
    void drop_hold();
    /// Others want the name, so the pool is not to keep it.
    void leave_pool();
    /// After a failed allocation: releases what nobody uses, so that the queue can be destroyed.
    void abandon();

private:
    enum class State { open, lent, idle, releasing };

    bool will_wait() const { return size_ > overdue_count_; }
    void settle() override;
    void tend_idle_hold(Time now);
    void ask(Time now);
    void start(std::uint64_t place);
    Acquisition* acquisition_at(std::uint64_t place) const;
    void discard(const Acquisition& acquisition);
    Time kept_until() const;
    bool can_lend(Time now) const;
    void lend(Ticket& ticket, Hold& hold, Time now);
    void remove(Ticket& ticket, bool served);
    std::shared_ptr<Hold> let_go(State next);

    Engine& engine_;
    const SpecPtr spec_;
    const std::uint64_t id_;
    const bool shared_;
    Timer timer_;

    // The callers.
    List<Ticket, LocalQueue> tickets_;
    List<Ticket, Overdue> overdue_;
    std::size_t size_ = 0;
    std::size_t overdue_count_ = 0;
    std::shared_ptr<FairPlaces> fair_;

    // Asking Redis.
    std::vector<std::shared_ptr<Acquisition>> acquisitions_;
    std::uint64_t last_place_ = 0;
    std::size_t width_;              // How many acquisitions there may be.
    std::size_t followers_ = 0;      // Callers that enter with a grant that has just been made.
    Time refused_at_ = Time::min();  // `never` while the latest answer is a refusal.
    Time outage_since_ = never;
    std::unique_ptr<Failure> outage_;
    Time quiet_until_{};  // No acquisition starts before.

    // The hold.
    State state_ = State::open;
    std::shared_ptr<Hold> hold_;
    std::unique_ptr<PooledName> pooled_;
    Time granted_at_{};
    Time turn_ends_{};
    Time offered_at_ = never;  // When the first caller could first have had the idle hold.
    unsigned releases_ = 0;    // Unanswered ones that will call the queue.
    bool hot_ = false;         // A caller was waiting when the last user was done.
};

}  // namespace redlock::detail
