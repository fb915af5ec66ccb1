#include "lease/line.hpp"

#include "lease/engine.hpp"
#include "lease/timing.hpp"

namespace redlock::detail {
namespace {

/// How long threads pass a hold among them before other clients get a turn. On a slow network it
/// is a few round trips.
constexpr Duration shortest_turn = 5ms;
constexpr Duration longest_turn = 100ms;

/// How long tickets wait for a holder of their own client without asking Redis. Then they take a
/// place there, and so notice a forced release too.
constexpr Duration local_patience = 250ms;

/// How long running threads may overtake a head that has yet to wake up.
constexpr Duration overtaking_time = 200us;

/// After a turn the name stays free for a part of it, or pollers would never find it so.
constexpr Duration rest_after(Duration turn) { return std::min<Duration>(turn / 16, 5ms); }

constexpr std::size_t most_riders = 1000;

}  // namespace

Line::Line(Engine& engine, ClaimPtr claim, bool shared, Siblings& siblings)
    : engine_{engine},
      claim_{std::move(claim)},
      siblings_{&siblings},
      timer_{Timer::calling<&Line::advance>(engine.runtime(), this)},
      pooling_{shared && claim_->pool ? std::make_unique<Pooling>() : nullptr},
      shared_{shared} {}

bool Line::serves_at_once() const {
    const Time now = engine_.runtime().now();
    if (tickets_.empty()) return idle() || (!hold_ && quiet_until_ <= now);
    return can_lend(now) && now - overtaking_time < offered_at_;
}

void Line::enter(Ticket& ticket) {
    const auto self = shared_from_this();
    const Time now = engine_.runtime().now();
    if (can_lend(now) && (tickets_.empty() || now - overtaking_time < offered_at_)) {
        lend(ticket, now);
    } else {
        ticket.line_ = this;
        ticket.place_ = tickets_.insert(tickets_.end(), &ticket);
        overdue_ += ticket.overdue_ ? 1 : 0;
    }
    advance();
}

void Line::remove(Ticket& ticket) {
    if (ticket.place_ == tickets_.begin()) offered_at_ = never;
    overdue_ -= ticket.overdue_ ? 1 : 0;
    tickets_.erase(ticket.place_);
    ticket.line_ = nullptr;
}

void Line::dismiss(Ticket& ticket, const std::optional<Failure>& why) {
    const auto self = shared_from_this();
    remove(ticket);
    // First, so that a waiter leaves the queue before the names it holds are released.
    advance();
    ticket.end(false, why);
}

template <class Predicate>
void Line::end_tickets(Predicate should_end, const std::optional<Failure>& why) {
    std::vector<Ticket*> ending;
    std::copy_if(tickets_.begin(), tickets_.end(), std::back_inserter(ending), should_end);
    for (Ticket* ticket : ending) remove(*ticket);
    for (Ticket* ticket : ending) ticket->end(false, why);
}

void Line::on_deadline(Ticket& ticket) {
    if (outage_) return dismiss(ticket, Failure{*outage_});
    if (refused_ || (hold_ && !idle())) return dismiss(ticket, std::nullopt);
    // Nothing is known of the lock yet, and "busy" would be a guess.
    ticket.overdue_ = true;
    ++overdue_;
}

void Line::on_claim(Ticket& ticket) {
    const auto self = shared_from_this();
    const Time now = engine_.runtime().now();
    if (&ticket == tickets_.front() && can_lend(now)) lend(ticket, now);
    advance();
}

bool Line::pooled() const {
    return pooling_ && claim_->pool->open() && engine_.runtime().now() >= pooling_->paused_until;
}

bool Line::wants_tokens() const {
    return shared_ && renews_without_end(claim_->options) &&
           (hot_ || tickets_.size() > 1 || pooled());
}

bool Line::has_other_waiters() const {
    return std::any_of(siblings_->begin(), siblings_->end(), [this](const auto& line) {
        return line.get() != this && line->acquisition_ && line->claim_->rule == claim_->rule;
    });
}

bool Line::has_earlier_waiter() const {
    return std::any_of(siblings_->begin(), place,
                       [](const auto& line) { return line->acquisition_ != nullptr; });
}

// Only later ones, so that the first, which hears when the lock expires, always asks for itself.
std::vector<Acquisition*> Line::riders_for(const Acquisition& driver) const {
    std::vector<Acquisition*> riders;
    for (auto line = std::next(place); line != siblings_->end(); ++line) {
        Acquisition* rider = (*line)->acquisition_.get();
        if (rider != nullptr && rider->can_ride_with(driver)) riders.push_back(rider);
        if (riders.size() == most_riders) break;
    }
    return riders;
}

void Line::on_refused(const std::optional<Failure>& failure) {
    const auto self = shared_from_this();
    const Time now = engine_.runtime().now();
    if (failure && !outage_) outage_since_ = now;
    outage_ = failure ? std::make_unique<Failure>(*failure) : nullptr;
    refused_ = true;

    const auto has_had_enough = [&](const Ticket* ticket) {
        if (ticket->overdue_ || (failure && failure->fatal())) return true;
        return failure && ticket->wait_ == Duration::max() &&
               now >= std::max(outage_since_, ticket->started_) + engine_.options().outage_timeout;
    };
    if (failure || overdue_ > 0) end_tickets(has_had_enough, failure);
    advance();
}

void Line::on_granted(Grant grant) {
    const auto self = shared_from_this();
    const auto winner = std::exchange(acquisition_, nullptr);
    const Time now = engine_.runtime().now();
    refused_ = false;
    outage_.reset();
    // Keeps the line from asking again, or from ending, while the last holder is told.
    quiet_until_ = never;
    if (hold_) engine_.lose(*hold_->user(), "its key was deleted, and the lock granted anew");

    const bool passes_on = wants_tokens();
    granted_at_ = now;
    turn_ends_ = now + (passes_on ? std::clamp(4 * (now - grant.sent), shortest_turn, longest_turn)
                                  : Duration{0});
    // A pause may have ended since the attempt began. Nobody would ask for that hold.
    // Nor would this client's own pollers, who have no place in the queue.
    const auto waits = [this](const auto& line) {
        return line.get() != this && !line->tickets_.empty();
    };
    const bool keeps = pooled() && grant.stake->pooled() &&
                       std::none_of(siblings_->begin(), siblings_->end(), waits);
    hold_ = std::make_shared<Hold>(std::move(grant), *this);
    if (keeps) {
        pooling_->place = claim_->pool->add(*this);
        pooling_->low_on_tokens = hold_->tokens_left() / 2;
        pooling_->listen_at = now;
        pooling_->reserving = false;
    }
    lend(*tickets_.front(), now);
    advance();
}

Time Line::keep_until() const {
    // A lease that is passed on should not start out nearly over.
    const Time fresh_until = hold_->deadline() - Duration{claim_->options.lease} / 2;
    if (acquisition_ || hold_->extended() || engine_.closed()) return Time::min();
    if (in_pool()) {
        return std::min({fresh_until, granted_at_ + claim_->pool->max_hold,
                         idle_since_ + claim_->pool->idle_timeout});
    }
    return tickets_.empty() || hold_->tokens_left() == 0 ? Time::min()
                                                         : std::min(fresh_until, turn_ends_);
}

bool Line::can_lend(Time now) const {
    return idle() && hold_->tokens_left() > 0 && now < keep_until();
}

void Line::lend(Ticket& ticket, Time now) {
    if (ticket.line_ != nullptr) remove(ticket);
    quiet_until_ = now + local_patience;
    if (in_pool()) claim_->pool->touch(*pooling_->place);
    const auto hold = hold_;
    ticket.on_granted(*hold);
    if (overdue_ > 0) end_tickets([](const Ticket* other) { return other->overdue_; }, {});
}

void Line::offer(Time now) {
    offered_at_ = std::min(offered_at_, now);
    Ticket& head = *tickets_.front();
    if (now >= offered_at_ + overtaking_time || !head.nudge()) lend(head, now);
}

void Line::take_back(Stake::Released done) {
    const auto self = shared_from_this();
    const Time now = engine_.runtime().now();
    idle_since_ = now;
    hot_ = !tickets_.empty();
    if (now >= keep_until()) return give_up(std::move(done));
    hold_->take_back();
    advance();
    if (done) done(ReleaseStatus::released);
}

void Line::give_up(Stake::Released done) {
    const auto self = shared_from_this();
    const Time now = engine_.runtime().now();
    if (in_pool()) {
        claim_->pool->remove(*std::exchange(pooling_->place, std::nullopt));
        if (now >= granted_at_ + claim_->pool->max_hold) pooling_->paused_until = now + pool_pause;
    }
    const auto hold = std::exchange(hold_, nullptr);
    offered_at_ = never;
    if (tickets_.empty() || !will_wait()) {
        quiet_until_ = now;
        hold->release(std::move(done));
        return advance();
    }
    quiet_until_ = never;
    hold->release([self, this, turn = now - granted_at_, tell = std::move(done)](auto status) {
        if (!hold_) quiet_until_ = engine_.runtime().now() + rest_after(turn);
        advance();
        if (tell) tell(status);
    });
    advance();
}

void Line::drop_hold() {
    const auto self = shared_from_this();
    if (in_pool()) claim_->pool->remove(*std::exchange(pooling_->place, std::nullopt));
    std::exchange(hold_, nullptr)->stop();
    if (quiet_until_ != never) quiet_until_ = Time{};
    advance();
}

void Line::leave_pool(Duration pause) {
    if (!pooling_) return;
    if (in_pool()) claim_->pool->remove(*std::exchange(pooling_->place, std::nullopt));
    // Even without a hold: another client's ask can arrive before the grant that it is about.
    pooling_->paused_until = engine_.runtime().now() + pause;
    advance();
}

void Line::close() {
    const auto self = shared_from_this();
    end_tickets([](const Ticket*) { return true; }, Engine::closing());
    advance();
}

void Line::reserve_tokens() {
    pooling_->reserving = true;
    hold_->reserve_tokens([self = shared_from_this(), this, hold = hold_](bool held, const auto&) {
        if (hold != hold_) return;
        pooling_->reserving = false;
        pooling_->low_on_tokens = hold->tokens_left() / 2;
        // A counter that is ahead of its server's clock yields no block, however often asked.
        held && hold->tokens_left() > 0 ? advance() : leave_pool(0s);
    });
}

/// Returns when to look again.
Time Line::tend_idle_hold(Time now) {
    if (in_pool() && now >= pooling_->listen_at) {
        pooling_->listen_at = now + refresh_interval;
        // A pool that cannot hear others ask must not sit on the name.
        if (!engine_.deployment().listen(claim_->slot, engine_.channel_for(*claim_)) &&
            now >= granted_at_ + refresh_interval) {
            leave_pool(pool_pause);
            return never;
        }
    }
    if (now >= keep_until()) {
        give_up();
        return never;
    }
    if (in_pool() && !pooling_->reserving && hold_->tokens_left() <= pooling_->low_on_tokens) {
        reserve_tokens();
    }
    const Time next = std::min(keep_until(), in_pool() ? pooling_->listen_at : never);
    if (!tickets_.empty() && hold_->tokens_left() > 0) offer(now);
    return next;
}

// Does whatever the line's state calls for, so it is safe to call at any time.
void Line::advance() {
    if (siblings_ == nullptr) return;
    const auto self = shared_from_this();
    const Time now = engine_.runtime().now();
    if (tickets_.empty() && acquisition_) {
        std::exchange(acquisition_, nullptr)->abandon();
        refused_ = false;
        outage_.reset();
    }
    if (idle()) timer_.set_by(tend_idle_hold(now));
    if (siblings_ == nullptr || idle() || acquisition_) return;

    if (!tickets_.empty()) {
        if (now < quiet_until_) return timer_.set_by(quiet_until_);
        acquisition_ = std::make_shared<Acquisition>(engine_, claim_, *this);
        return acquisition_->start();
    }
    if (hold_) {
        if (pooling_) return;
        // From then on a line would do nothing for a long hold but take up memory.
        if (now < quiet_until_) return timer_.set_by(quiet_until_);
        std::exchange(hold_, nullptr)->leave_line();
    }
    if (pooling_ && now < pooling_->paused_until) return timer_.set_by(pooling_->paused_until);
    timer_.cancel();
    engine_.remove_line(*this, *std::exchange(siblings_, nullptr));
}

}  // namespace redlock::detail
