#include "lease/local_queue.hpp"

#include <cassert>

#include "lease/engine.hpp"

namespace redlock::detail {
namespace {

/// How long callers wait for a holder of their own client without asking Redis. Then they take a
/// place there, and so notice a forced release too.
constexpr Duration local_patience = 250ms;

/// How long running threads may overtake a first caller whose thread has yet to wake up.
constexpr Duration overtaking_time = 200us;

std::size_t most_acquisitions(const LockSpec& spec) {
    const Kind::Sharing sharing = spec.kind->sharing;
    return sharing == Kind::Sharing::counted || sharing == Kind::Sharing::together ? 64 : 1;
}

}  // namespace

LocalQueue::LocalQueue(Engine& engine, SpecPtr spec, std::uint64_t private_id)
    : engine_{engine},
      spec_{std::move(spec)},
      id_{private_id != 0 ? private_id : engine.next_serial()},
      shared_{private_id == 0},
      timer_{Timer::calling<&LocalQueue::mark>(engine.runtime(), this)},
      width_{most_acquisitions(*spec_)} {
    if (spec_->options.fair) fair_ = std::make_shared<FairPlaces>(engine, spec_, *this);
    if (shared_ && spec_->pool) pooled_ = std::make_unique<PooledName>(engine, *spec_, *this);
}

void LocalQueue::mark() { engine_.runtime().mark(*this); }

// The callers

bool LocalQueue::serves_at_once() const {
    const Time now = engine_.runtime().now();
    if (size_ > 0) return can_lend(now) && now - overtaking_time < offered_at_;
    return state_ == State::idle || (state_ == State::open && quiet_until_ <= now);
}

void LocalQueue::enter(Ticket& ticket) {
    mark();
    const Time now = engine_.runtime().now();
    if (can_lend(now) && now - overtaking_time < offered_at_) return lend(ticket, *hold_, now);
    ticket.queue_ = this;
    tickets_.push_back(ticket);
    ++size_;
    if (ticket.overdue_) overdue_.push_back(ticket);
    overdue_count_ += ticket.overdue_ ? 1 : 0;
    if (fair_) fair_->add(ticket.place_ = ++last_place_, ticket);
}

void LocalQueue::remove(Ticket& ticket, bool served) {
    mark();
    if (&ticket == &tickets_.front()) offered_at_ = never;
    ticket.queue_ = nullptr;
    ticket.Link<LocalQueue>::unlink();
    ticket.Link<Overdue>::unlink();
    --size_;
    overdue_count_ -= ticket.overdue_ ? 1 : 0;

    Acquisition* spare = fair_                          ? acquisition_at(ticket.place_)
                         : acquisitions_.size() > size_ ? acquisition_at(0)
                                                        : nullptr;
    if (!fair_ && size_ == 0 && !acquisitions_.empty()) spare = acquisitions_[0].get();
    if (fair_) fair_->remove(ticket.place_, !served && spare == nullptr);
    if (spare == nullptr) return;
    spare->abandon(true);
    discard(*spare);
}

void LocalQueue::dismiss(Ticket& ticket, const std::optional<Failure>& why) {
    remove(ticket, false);
    ticket.end(false, why);
}

void LocalQueue::on_deadline(Ticket& ticket) {
    if (outage_) return dismiss(ticket, Failure{*outage_});
    if (refused_at_ >= ticket.started_ || state_ == State::lent) return dismiss(ticket, {});
    if (ticket.punctual_ && acquisitions_.empty() && state_ != State::releasing)
        return dismiss(ticket, {});
    // Nothing is known of the lock yet, and "busy" would be a guess.
    if (ticket.punctual_) return dismiss(ticket, ticket.unanswered());
    ticket.overdue_ = true;
    overdue_.push_back(ticket);
    ++overdue_count_;
}

void LocalQueue::on_turn_claimed(Ticket& ticket) {
    mark();
    const Time now = engine_.runtime().now();
    if (&ticket == &tickets_.front() && can_lend(now)) lend(ticket, *hold_, now);
}

// Asking Redis

std::string LocalQueue::waiter_id(std::uint64_t place) { return engine_.add_waiter(*this, place); }

Acquisition* LocalQueue::acquisition_at(std::uint64_t place) const {
    for (const auto& acquisition : acquisitions_) {
        if (acquisition->place() == place) return acquisition.get();
    }
    return nullptr;
}

void LocalQueue::discard(const Acquisition& acquisition) {
    acquisitions_.erase(std::find_if(acquisitions_.begin(), acquisitions_.end(),
                                     [&](const auto& each) { return each.get() == &acquisition; }));
}

void LocalQueue::start(std::uint64_t place) {
    const bool follows = followers_ > 0;
    followers_ -= follows ? 1 : 0;
    acquisitions_.push_back(
        std::make_shared<Acquisition>(engine_, spec_, *this, follows ? 0 : place, follows));
    acquisitions_.back()->attempt();
}

void LocalQueue::wake(std::uint64_t place) {
    if (Acquisition* waiter = acquisition_at(place)) return waiter->wake();
    if (fair_ && fair_->ticket_at(place) != nullptr) start(place);
}

void LocalQueue::hand_over(std::uint64_t place, std::uint64_t request, std::uint64_t token) {
    if (Acquisition* waiter = acquisition_at(place)) waiter->on_handed_over(request, token);
}

void LocalQueue::ask(Time now) {
    for (std::size_t i = acquisitions_.size(); i-- > 0;) {
        Acquisition& acquisition = *acquisitions_[i];
        if (!acquisition.refused()) continue;
        if (leads(acquisition.place())) {
            acquisition.pause();
        } else {
            acquisition.abandon(false);
            discard(acquisition);
        }
    }
    if (state_ == State::releasing) return;
    if (now < quiet_until_) return timer_.set_by(quiet_until_);

    auto next = tickets_.begin();
    for (std::size_t count = 0; count < std::min(size_, width_); ++count, ++next) {
        if (fair_ && !is_asking((*next).place_)) start((*next).place_);
        if (fair_ || count < acquisitions_.size()) continue;
        start(last_place_ != 0 && is_asking(last_place_) ? 0 : ++last_place_);
    }
}

void LocalQueue::on_refused(const std::optional<Failure>& failure, Duration done_for) {
    mark();
    const Time now = engine_.runtime().now();
    outage_ = failure ? std::make_unique<Failure>(*failure) : nullptr;
    outage_since_ = failure && !failure->is_grace() ? std::min(outage_since_, now) : never;
    refused_at_ = never;
    width_ = 1;
    followers_ = 0;

    if (!failure && spec_->predecessor) {
        // Nobody can have all of the claim's names now, so the others are released for good.
        Ticket& ticket = tickets_.front();
        for (const auto& hold : ticket.lease_->holds) hold->record()->keep_from_predecessor();
        if (spec_->predecessor->takes_back) return dismiss(ticket, {});
        return dismiss(ticket,
                       Failure{Errc::lost, "it was lost before its downgrade; stop the work"});
    }
    if (spec_->is_job()) {
        for (Ticket& ticket : tickets_) {
            if (ticket.gives_up_on_job(done_for, now)) dismiss(ticket, {});
        }
    }
    while (!overdue_.empty()) dismiss(overdue_.front(), failure);
    const Duration patience = engine_.options().outage_timeout;
    if (!failure || failure->is_grace() || !gives_up(failure, outage_since_ + patience, now))
        return;
    for (Ticket& ticket : tickets_) {
        const Time end = ticket.wait_ == Duration::max() ? ticket.started_ + patience : never;
        if (gives_up(failure, end, now)) dismiss(ticket, failure);
    }
}

void LocalQueue::on_granted(Acquisition& winner, const Grant& grant) {
    if (hold_) engine_.lose(*hold_->user(), "its key was deleted, and the lock granted anew");
    const Time now = engine_.runtime().now();
    const auto hold = std::make_shared<Hold>(grant);
    Ticket& ticket = fair_ ? *fair_->ticket_at(winner.place()) : tickets_.front();
    if (refused_at_ == never) refused_at_ = now;
    outage_.reset();
    outage_since_ = never;
    width_ = std::min(width_ + 1, most_acquisitions(*spec_));
    if (spec_->kind->sharing == Kind::Sharing::together && winner.has_place() && !fair_) {
        followers_ = size_ - 1;
        width_ = most_acquisitions(*spec_);
    }
    discard(winner);

    if (spec_->kind->sharing == Kind::Sharing::passed_on && shared_ && !fair_) {
        granted_at_ = now;
        turn_ends_ = now + (wants_tokens() ? turn_length(now - grant.sent) : 0s);
        hold_ = hold;
        hold->join(this);
        // A caller that polls has no place on Redis, so the grant could not tell of it.
        if (will_pool() && grant.record->pooled() && !engine_.has_other_callers(*this)) {
            pooled_->keep(*hold);
        }
    }
    lend(ticket, *hold, now);
}

// The hold

bool LocalQueue::wants_tokens() const {
    return spec_->kind->sharing == Kind::Sharing::passed_on && !fair_ && !spec_->part &&
           renews_without_end(spec_->options) && (hot_ || size_ > 1 || will_pool());
}

Time LocalQueue::kept_until() const {
    if (!acquisitions_.empty() || !hold_->reusable() || engine_.closed()) return Time{};
    return keep_until({hold_->deadline(), spec_->options.lease,
                       size_ > 0 && hold_->tokens_left() > 0, turn_ends_,
                       in_pool() ? std::optional{pooled_->kept_until()} : std::nullopt});
}

bool LocalQueue::can_lend(Time now) const {
    return state_ == State::idle && hold_->tokens_left() > 0 && now < kept_until();
}

void LocalQueue::lend(Ticket& ticket, Hold& hold, Time now) {
    const auto keep = hold.shared_from_this();
    if (ticket.queue_ != nullptr) remove(ticket, true);
    const bool shuts_out = hold_ != nullptr;
    if (shuts_out) state_ = State::lent;
    if (shuts_out) quiet_until_ = now + local_patience;
    if (in_pool()) pooled_->touch();
    while (shuts_out && !overdue_.empty()) dismiss(overdue_.front(), {});
    ticket.on_granted(hold);
}

void LocalQueue::take_back(OwnerRecord::Released done) {
    assert(state_ == State::lent);
    mark();
    hot_ = size_ > 0;
    if (in_pool()) pooled_->on_idle();
    if (engine_.runtime().now() >= kept_until()) return give_up(std::move(done));
    state_ = State::idle;
    hold_->take_back();
    if (done) done(ReleaseStatus::released);
}

std::shared_ptr<Hold> LocalQueue::let_go(State next) {
    mark();
    if (pooled_) pooled_->on_hold_ended();
    state_ = next;
    offered_at_ = never;
    quiet_until_ = Time{};
    hold_->join(nullptr);
    return std::exchange(hold_, nullptr);
}

void LocalQueue::give_up(OwnerRecord::Released done) {
    if (!will_wait()) return let_go(State::open)->release(std::move(done));
    ++releases_;
    const Duration turn = engine_.runtime().now() - granted_at_;
    let_go(State::releasing)->release([this, turn, tell = std::move(done)](ReleaseStatus status) {
        mark();
        if (--releases_ == 0 && state_ == State::releasing) {
            state_ = State::open;
            quiet_until_ = engine_.runtime().now() + rest_after(turn);
        }
        if (tell) tell(status);
    });
}

void LocalQueue::drop_hold() { let_go(State::open)->stop(); }

void LocalQueue::leave_pool() {
    if (pooled_) pooled_->leave(PooledName::pause_when_wanted);
}

void LocalQueue::abandon() {
    for (const auto& acquisition : acquisitions_) acquisition->abandon(true);
    if (hold_ && hold_->user() == nullptr) hold_->release(nullptr);
}

void LocalQueue::tend_idle_hold(Time now) {
    const Time next_look = in_pool() ? pooled_->tend(now) : never;
    if (now >= kept_until()) return give_up();
    timer_.set_by(std::min(next_look, kept_until()));
    if (size_ == 0 || hold_->tokens_left() == 0) return;
    offered_at_ = std::min(offered_at_, now);
    Ticket& first = tickets_.front();
    if (now >= offered_at_ + overtaking_time || !first.nudge()) lend(first, *hold_, now);
}

void LocalQueue::settle() {
    assert((hold_ != nullptr) == (state_ == State::lent || state_ == State::idle));
    assert(acquisitions_.size() <= size_ && (state_ != State::idle || acquisitions_.empty()));
    const Time now = engine_.runtime().now();
    if (state_ == State::idle) return tend_idle_hold(now);
    if (size_ > 0) ask(now);
    if (fair_) fair_->send();
    if (size_ > 0) return;

    refused_at_ = Time::min();
    outage_.reset();
    outage_since_ = never;
    if (releases_ > 0 || (hold_ && pooled_)) return;
    // After that, a queue would do nothing for a long hold but take up memory.
    const Time needed_until = hold_ ? quiet_until_ : pooled_ ? pooled_->paused_until() : Time{};
    if (now < needed_until) return timer_.set_by(needed_until);
    if (hold_) hold_->join(nullptr);
    engine_.remove_queue(*this);
}

}  // namespace redlock::detail
