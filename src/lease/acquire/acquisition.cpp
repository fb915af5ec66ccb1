#include "lease/acquire/acquisition.hpp"

#include <cassert>

namespace redlock::detail {
namespace {

/// An owner id has the time at which it was made, which operators see as the start of the hold. It
/// cannot change while an offer stands, so a long wait takes its offer back once in so long.
constexpr Duration longest_offer = 5s;

}  // namespace

Acquisition::Acquisition(Session& session, const SpecPtr& spec, Settling& owner, Place place,
                         bool follows)
    : session_{session}, spec_{spec}, owner_{owner}, place_{place}, follows_{follows} {
    last_.queues =
        place.number != 0 && (spec->options.wait == Wait::queue || spec->kind->always_queues);
}

void Acquisition::become(State next) {
    assert(!ended() || next == State::cancelled);
    state_ = next;
    timer_.cancel();
    if (next != State::cancelled) session_.runtime().mark(owner_);
    if (!ended()) return;
    own_channel_.unlink();
    if (foreign_channel_.linked())
        session_.switchboard.leave(foreign_channel_, spec_->settings->foreign_channel);
}

void Acquisition::wake() {
    last_.stale = true;
    if (state_ == State::pausing && heeds_wake_up(last_)) become_due();
}

void Acquisition::ask(const Terms& terms) {
    assert(state_ == State::due);
    state_ = State::asking;
    news_count_ = session_.switchboard.news_count();
    record_->rename(terms.pooled, seat_);
    // Once sent, the waiter id goes with every attempt, so that the grant removes the place.
    if (waiter_.empty() && last_.queues && terms.needs_place)
        waiter_ = waiter_id(session_.identity, place_);
    last_.stale = waiter_.empty();
    RequestPtr request =
        record_->requests().acquire({terms.with_tokens, order(terms), waiter_, next_offer(terms)});
    attempt(
        record_,
        {std::move(request), spec_->is_job() ? judge_job : judge_grant, terms.with_tokens, waiter_},
        [self = shared_from_this()](Answer answer) { self->on_answer(std::move(answer)); });
}

Order Acquisition::order(const Terms& terms) const {
    if (follows_) return Order::follow;
    if (spec_->options.fair) return Order::fair;
    if (waiter_.empty() && !(terms.yields && last_.queues)) return Order::overtake;
    return has_place_ ? order_in_place(session_.deployment.has_one_order(), last_.hearing)
                      : Order::queue;
}

std::optional<std::uint64_t> Acquisition::next_offer(const Terms& terms) {
    const LockOptions& options = spec_->options;
    offer_.sent = session_.now();
    if (!record_->offered()) offer_.first_sent = offer_.sent;
    // A grant that is handed over has one token and one server's word, and its lease began a moment
    // before.
    const bool fits = options.wait == Wait::queue && renews_without_end(options) && !seat_ &&
                      !spec_->pool && !spec_->is_job() && !terms.with_tokens &&
                      session_.options().min_replicas == 0 && session_.deployment.has_one_order();
    const bool offers = fits && !waiter_.empty() && terms.leads;
    const bool too_long = offer_.sent >= offer_.first_sent + longest_offer;
    offer_.number = offers && !too_long ? session_.next_serial() : 0;
    last_.stale = last_.stale || (offers && too_long);
    if (offer_.number != 0) record_->note_offer(true);
    return record_->offered() ? std::optional{offer_.number} : std::nullopt;
}

// The message can be any amount late, so the lease counts from the request that it names. If that
// is not the latest, or too long ago, asking finds out whether the grant still stands.
void Acquisition::on_handed_over(const HandOver& message) {
    if (ended()) return;
    const Duration since_asking = session_.now() - offer_.sent;
    Gate* const gate = session_.deployment.gate(0, spec_->slot);
    if (message.request != offer_.number ||
        !accepts_hand_over(since_asking, spec_->options.lease) || gate == nullptr ||
        !gate->accepts_hand_over(spec_->options.lease)) {
        return wake();
    }
    Vote grant{Vote::Say::yes};
    grant.counter = message.token;
    grant.life = gate->share_life();
    record_->confirm(0, grant);
    const Duration gap = gap_after(last_.round_trip, session_.runtime().random_below(100));
    on_answer({Grant{record_, offer_.sent, message.token, message.token, false, gap}});
}

void Acquisition::on_answer(Answer answer) {
    if (ended()) return;
    answer_ = std::move(answer);
    if (answer_.grant) return become(State::granted);

    const bool busy = !answer_.failure;
    note_refusal(last_, answer_);
    done_for_ = busy ? job_done_for(answer_.votes) : 0s;
    const auto seat = busy && done_for_ == 0s ? offered_seat(answer_.votes) : std::nullopt;
    last_.other_seat = seat.has_value();
    if (seat) seat_ = seat;
    has_place_ = has_place_ || (!waiter_.empty() && busy && !seat);
    if (busy && offer_.number == 0) record_->note_offer(false);
    if (busy && spec_->is_job()) {
        const std::string leaving =
            session_.releases.count > 0 ? owner_prefix(session_.identity) : "";
        // Servers that suggest seats without end have given no answer either.
        last_.unsettled =
            !job_refusals_.stands(seat ? Votes(1) : answer_.votes, leaving, session_.now());
        last_.split = last_.split || (last_.unsettled && !seat);
    }

    // With one server, an owner whose reply was lost asks again, and is told that it has the lock.
    if (answer_.votes.size() == 1 && !last_.split && !seat) return go_on();
    offer_.number = 0;
    replace_owner(record_, [self = shared_from_this()] { self->go_on(); });
}

void Acquisition::go_on() {
    if (ended()) return;
    // This client's own release may have reached Redis after the attempt. Once that release is
    // answered, it has woken a waiter with a place, unless `min_replicas` put the two on different
    // connections.
    const bool overtook = own_release_ && (!own_release_->answered || waiter_.empty() ||
                                           session_.options().min_replicas > 0);
    const Next next = next_after(last_, overtook);
    if (next == Next::ask) return become_due();
    const auto release = std::exchange(own_release_, nullptr);
    if (next != Next::await_release) return next == Next::pause ? pause() : become(State::refused);
    release->then([alive = weak_from_this()] {
        const auto self = alive.lock();
        if (self && !self->ended()) self->become_due();
    });
}

void Acquisition::pause() {
    assert(state_ == State::refused || state_ == State::asking);
    if (spec_->options.wait == Wait::queue && !last_.outage) {
        Switchboard& board = session_.switchboard;
        const std::string& foreign = spec_->settings->foreign_channel;
        last_.stale = last_.stale || (!own_channel_.linked() && news_count_ != board.news_count());
        last_.hearing = board.listen(own_channel_, spec_->slot, session_.channel_for(*spec_));
        if (!foreign.empty()) board.listen(foreign_channel_, spec_->slot, foreign);
    }
    state_ = State::pausing;
    timer_.set(end_of(pause_after(last_, spec_->options), session_.runtime()));
}

void Acquisition::cancel(bool leave_place) {
    become(State::cancelled);
    record_->rename(false, seat_);  // After a withdrawal it has no owner yet.
    if (leave_place && !waiter_.empty()) record_->note_place(waiter_);
    record_->release(false, session_.now() + spec_->options.lease, nullptr);
}

}  // namespace redlock::detail
