#include "lease/share/local_queue.hpp"

#include <cassert>

namespace redlock::detail {
namespace {

/// How long running threads may overtake a first caller whose thread has yet to wake up.
constexpr Duration overtaking_time = 200us;

std::size_t most_acquisitions(const LockSpec& spec) { return spec.has_many_holders() ? 64 : 1; }

}  // namespace

LocalQueue::LocalQueue(Session& session, Holds& holds, SpecPtr spec, Settling& self, bool shared)
    : session_{session},
      holds_{holds},
      spec_{std::move(spec)},
      self_{self},
      passes_on_{shared && spec_->kind->sharing == Kind::Sharing::passed_on &&
                 !spec_->options.fair},
      passing_{session, *spec_, self, shared},
      width_{most_acquisitions(*spec_)} {
    if (spec_->options.fair) fair_ = std::make_shared<FairPlaces>(session, spec_, self, id_);
}

// The callers

bool LocalQueue::may_overtake(Time now) const {
    return passing_.can_lend(demand(), now) && now - overtaking_time < nudged_at_.value_or(never);
}

bool LocalQueue::serves_at_once() const {
    const Time now = session_.now();
    if (size_ > 0) return may_overtake(now);
    const Passing::State state = passing_.state();
    return state == Passing::State::idle ||
           (state == Passing::State::open && passing_.quiet_until() <= now);
}

void LocalQueue::enter(QueueEntry& entry) {
    mark();
    if (passing_.state() == Passing::State::idle) {
        if (const Time now = session_.now(); may_overtake(now)) {
            passing_.lend(*entry.caller.gathered, now);
            return serve_locally(entry);
        }
    }
    entry.state = QueueEntry::State::queued;
    entry.queue = this;
    entry.overdue = false;
    entries_.push_back(entry);
    ++size_;
    if (entry.ahead || entry.caller.patience.overdue) make_overdue(entry);
    if (fair_) fair_->add(entry.place = ++last_place_, entry);
}

void LocalQueue::make_overdue(QueueEntry& entry) {
    entry.overdue = true;
    overdue_.push_back(entry);
    ++overdue_count_;
}

void LocalQueue::remove(QueueEntry& entry, QueueEntry::State outcome) {
    mark();
    session_.runtime().mark(entry.caller);
    if (std::exchange(entry.state, outcome) != QueueEntry::State::queued) return;
    if (&entry == &entries_.front()) nudged_at_.reset();
    entry.Link<LocalQueue>::unlink();
    entry.Link<Overdue>::unlink();
    --size_;
    overdue_count_ -= entry.overdue ? 1 : 0;

    Acquisition* spare = fair_                          ? acquisition_at(entry.place)
                         : acquisitions_.size() > size_ ? acquisition_at(0)
                                                        : nullptr;
    if (!fair_ && size_ == 0 && is_asking()) spare = acquisitions_[0].get();
    if (spare != nullptr) spare->cancel(true);
    if (spare != nullptr) discard(*spare);
    if (fair_)
        fair_->remove(entry.place, outcome == QueueEntry::State::refused && spare == nullptr);
}

void LocalQueue::refuse(QueueEntry& entry, const std::optional<Failure>& why) {
    entry.failure = why;
    remove(entry, QueueEntry::State::refused);
}

// While one caller has the hold that they pass on, the lock is busy for the rest.
void LocalQueue::serve_locally(QueueEntry& entry) {
    remove(entry, QueueEntry::State::granted);
    while (!overdue_.empty()) refuse(overdue_.front(), {});
}

void LocalQueue::on_deadline(QueueEntry& entry) {
    const Patience& patience = entry.caller.patience;
    const Passing::State local = passing_.state();
    if (heard_ == Heard::outage) return refuse(entry, *outage_);
    if (heard_ == Heard::busy || refused_until_ >= patience.started ||
        local == Passing::State::lent)
        return refuse(entry, {});
    if (!patience.ends_at_deadline) return make_overdue(entry);
    // While nothing is known of the lock, "busy" would be a guess.
    const bool unknown = is_asking() || local == Passing::State::releasing;
    refuse(entry, unknown ? std::optional{entry.caller.unanswered()} : std::nullopt);
}

void LocalQueue::claim_turn(QueueEntry& entry) {
    mark();
    const Time now = session_.now();
    if (&entry != &entries_.front() || !passing_.can_lend(demand(), now)) return;
    passing_.lend(*entry.caller.gathered, now);
    serve_locally(entry);
}

void LocalQueue::offer_idle_hold(Time now) {
    if (size_ == 0 || !passing_.can_lend(demand(), now)) return;
    QueueEntry& first = entries_.front();
    nudged_at_ = nudged_at_.value_or(now);
    if (now >= *nudged_at_ + overtaking_time || !first.caller.nudge()) claim_turn(first);
}

// Asking Redis

Acquisition* LocalQueue::acquisition_at(std::uint64_t place) const {
    for (const auto& acquisition : acquisitions_) {
        if (acquisition->place() == place) return acquisition.get();
    }
    return nullptr;
}

Acquisition* LocalQueue::first_that_is(Acquisition::State state) const {
    for (const auto& acquisition : acquisitions_) {
        if (acquisition->state() == state) return acquisition.get();
    }
    return nullptr;
}

void LocalQueue::start(std::uint64_t place) {
    const bool follows = followers_ > 0;
    followers_ -= follows ? 1 : 0;
    acquisitions_.push_back(std::make_shared<Acquisition>(
        session_, spec_, self_, Place{id_, follows ? 0 : place}, follows));
    if (fair_) fair_->set_asking(place, true);
}

void LocalQueue::discard(const Acquisition& acquisition) {
    if (fair_) fair_->set_asking(acquisition.place(), false);
    acquisitions_.erase(std::find_if(acquisitions_.begin(), acquisitions_.end(),
                                     [&](const auto& each) { return each.get() == &acquisition; }));
}

void LocalQueue::wake(std::uint64_t place) {
    if (Acquisition* waiter = acquisition_at(place)) return waiter->wake();
    if (!fair_ || fair_->entry_at(place) == nullptr) return;
    start(place);
    mark();
}

void LocalQueue::hand_over(const HandOver& message) {
    if (Acquisition* waiter = acquisition_at(message.place.number)) waiter->on_handed_over(message);
}

bool LocalQueue::leads(std::uint64_t place) const {
    return fair_ ? place == entries_.front().place : place != 0;
}

bool LocalQueue::wants_tokens() const {
    return passes_on_ && !spec_->part && renews_without_end(spec_->options) &&
           (passing_.hot() || size_ > 1 || passing_.will_pool());
}

void LocalQueue::ask(Time now) {
    const bool quiet = now < passing_.quiet_until();
    if (quiet) timer_.set_by(passing_.quiet_until());
    auto next = entries_.begin();
    for (std::size_t count = 0; !quiet && count < std::min(size_, width_); ++count, ++next) {
        if (fair_ && acquisition_at((*next).place) == nullptr) start((*next).place);
        if (fair_ || count < acquisitions_.size()) continue;
        start(last_place_ != 0 && acquisition_at(last_place_) != nullptr ? 0 : ++last_place_);
    }
    for (const auto& each : acquisitions_) {
        if (each->state() != Acquisition::State::due) continue;
        const QueueEntry& first = entries_.front();
        each->ask({passing_.will_pool(), wants_tokens(),
                   demand().will_wait || (fair_ && fair_->may_be_taken(each->place())),
                   leads(each->place()), first.ahead && !first.caller.patience.overdue});
    }
}

void LocalQueue::on_refused(Acquisition& loser, Time now) {
    const auto keep = loser.shared_from_this();
    const std::optional<Failure>& failure = loser.answer().failure;
    if (heard_ != Heard::outage || outage_->is_grace()) outage_since_ = now;
    outage_ = failure ? std::make_unique<Failure>(*failure) : nullptr;
    heard_ = failure ? Heard::outage : Heard::busy;
    width_ = 1;
    followers_ = 0;

    const Duration timeout = session_.options().outage_timeout;
    const Duration done_for = loser.done_for();
    // Most refusals end no wait but those that are overdue, and there may be very many callers.
    if (spec_->is_job() ||
        (failure && gives_up({Duration::max()}, *failure, outage_since_, timeout, now))) {
        for (QueueEntry& entry : entries_) {
            Caller& caller = entry.caller;
            caller.found_job_done = done_for > 0s;
            const bool leaves =
                failure ? gives_up(caller.patience, *failure, outage_since_, timeout, now)
                        : gives_up_on_job(caller.patience, done_for, now) ||
                              (caller.until_done && done_for == Duration::max());
            if (leaves) refuse(entry, failure);
        }
    }
    while (!overdue_.empty()) refuse(overdue_.front(), failure);

    if (loser.state() != Acquisition::State::refused) return;
    if (leads(loser.place())) return loser.pause();
    loser.cancel(false);
    discard(loser);
}

void LocalQueue::on_granted(const Acquisition& winner, bool contested, Time now) {
    if (LeaseState* earlier = passing_.user()) {
        lose_lease(*earlier, "its key was deleted, and the lock granted anew", holds_.events());
    }
    const Grant grant = *winner.answer().grant;
    std::shared_ptr<Hold> hold = holds_.add(grant);
    QueueEntry& entry = fair_ ? *fair_->entry_at(winner.place()) : entries_.front();
    if (heard_ == Heard::busy || heard_ == Heard::outage) refused_until_ = now;
    heard_ = Heard::granted;
    width_ = std::min(width_ + 1, most_acquisitions(*spec_));
    if (spec_->kind->sharing == Kind::Sharing::together && winner.has_place() && !fair_) {
        followers_ = size_ - 1;
        width_ = most_acquisitions(*spec_);
    }
    discard(winner);
    if (grant.wanted) passing_.leave_pool();

    if (passes_on_) {
        const Duration turn = wants_tokens() ? turn_length(now - grant.sent) : 0s;
        // A caller that polls has no place on Redis, so the grant could not tell of it.
        passing_.keep(std::move(hold), turn, grant.record->pooled() && !contested,
                      *entry.caller.gathered, now);
        return serve_locally(entry);
    }
    entry.ahead ? void(entry.hold = std::move(hold)) : hold->lend_to(*entry.caller.gathered);
    remove(entry, QueueEntry::State::granted);
}

void LocalQueue::clear() {
    for (const auto& acquisition : acquisitions_) acquisition->cancel(true);
    passing_.clear();
}

bool LocalQueue::settle(bool contested) {
    assert(acquisitions_.size() <= size_);
    const Time now = session_.now();
    timer_.set_by(passing_.follow(demand(), now));
    while (const Acquisition* winner = first_that_is(Acquisition::State::granted))
        on_granted(*winner, contested, now);
    while (Acquisition* loser = first_that_is(Acquisition::State::refused)) on_refused(*loser, now);
    if (passing_.state() == Passing::State::idle) {
        assert(!is_asking());
        offer_idle_hold(now);
        return true;
    }
    if (passing_.state() != Passing::State::lent) nudged_at_.reset();
    if (fair_) wake(fair_->take_head());
    if (size_ > 0) ask(now);
    if (fair_) fair_->send();
    if (size_ > 0) return true;

    heard_ = Heard::nothing;
    refused_until_ = Time::min();
    const Time needed_until = passing_.needed_until();
    if (now < needed_until) timer_.set_by(needed_until);
    return now < needed_until;
}

}  // namespace redlock::detail
