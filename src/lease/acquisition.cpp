#include "lease/acquisition.hpp"

#include <algorithm>
#include <cassert>

#include "lease/engine.hpp"

namespace redlock::detail {
namespace {

using Result = Verdict::Result;
using Say = Vote::Say;

/// Attempts that may follow at once within what the queue sees as one: after a cut connection, and
/// to take a seat that the servers offered.
constexpr unsigned repeats_after_cut = 4;
constexpr unsigned repeats_for_seat = 12;

/// An owner id has the time at which it was made, which operators see as the start of the hold. It
/// cannot change while an offer stands, so a long wait takes its offer back once in so long.
constexpr Duration longest_offer = 5s;

/// A successor must know of every share that it got, in order to give it back.
Verdict judge_succession(const Votes& votes) {
    Verdict verdict = judge_grant(votes);
    const bool open = std::any_of(votes.begin(), votes.end(),
                                  [](const Vote& vote) { return vote.say == Say::pending; });
    if (verdict.result == Result::no && open) verdict.wait = Verdict::Wait::patiently;
    return verdict;
}

}  // namespace

Acquisition::Acquisition(Engine& engine, SpecPtr spec, LocalQueue& queue, std::uint64_t place,
                         bool follows)
    : engine_{engine},
      spec_{std::move(spec)},
      queue_{queue},
      place_{place},
      follows_{follows},
      timer_{Timer::calling<&Acquisition::attempt>(engine.runtime(), this)},
      own_channel_{[this] { wake(); }},
      foreign_channel_{[this] { wake(); }},
      record_{std::make_shared<OwnerRecord>(engine, spec_)},
      own_release_{engine.pending_release(*spec_)} {
    last_.queues = place != 0 && (spec_->options.wait == Wait::queue || spec_->kind->always_queues);
    if (!spec_->predecessor) return;
    last_.queues = false;
    seat_ = spec_->predecessor->seat;
}

void Acquisition::wake() {
    last_.stale = true;
    // Waiters that chase seats on which the servers disagree would wake each other without end.
    const bool chasing = most_repeats_ > 0 && last_.setbacks > 1;
    if (state_ == State::pausing && !chasing) attempt();
}

void Acquisition::attempt() {
    assert(state_ != State::ended);
    Deployment& deployment = engine_.deployment();
    state_ = State::attempting;
    timer_.cancel();
    news_count_ = engine_.switchboard().news_count();

    const Kind::Seats seats = spec_->kind->seats;
    if (!seat_ && (seats == Kind::Seats::always ||
                   (seats == Kind::Seats::on_a_quorum && !deployment.has_one_order()))) {
        seat_ =
            static_cast<std::int64_t>(engine_.runtime().random_below(std::max(spec_->permits, 1U)));
    }
    record_->rename(queue_.will_pool(), seat_);
    // One that may have a place goes on naming it, so that a grant removes it.
    if (waiter_.empty() && last_.queues && queue_.needs_place(place_))
        waiter_ = queue_.waiter_id(place_);
    last_.stale = waiter_.empty();

    const Order order = follows_ ? Order::follow
                                 : order_for(spec_->options.fair, !waiter_.empty(), has_place_,
                                             deployment.has_one_order() && last_.hearing);
    const RequestPtr request =
        record_->requests().acquire({queue_.wants_tokens(), order, waiter_, next_offer()});
    const Round::Judge judge = spec_->predecessor ? judge_succession
                               : spec_->is_job()  ? judge_job
                                                  : judge_grant;
    const auto round = std::make_shared<Round>(
        deployment, spec_->slot, judge, [self = shared_from_this()](Result result, const Round& r) {
            self->on_verdict(result, r);
        });
    for (std::size_t server = 0; server < deployment.size(); ++server) {
        record_->put(server, request, round);
    }
}

std::optional<std::uint64_t> Acquisition::next_offer() {
    const LockOptions& options = spec_->options;
    offered_at_ = engine_.runtime().now();
    if (!record_->offered()) offering_since_ = offered_at_;
    // Such a grant has one token and one server's word, and its lease began a moment before.
    const bool fits = options.wait == Wait::queue && renews_without_end(options) && !seat_ &&
                      !spec_->pool && !queue_.wants_tokens() &&
                      engine_.options().min_replicas == 0 && engine_.deployment().has_one_order();
    const bool offers = fits && !spec_->is_job() && !waiter_.empty() && queue_.leads(place_);
    const bool too_long = offered_at_ >= offering_since_ + longest_offer;
    offer_ = offers && !too_long ? engine_.next_serial() : 0;
    last_.stale = last_.stale || (offers && too_long);
    if (offer_ != 0) record_->note_offer(true);
    return record_->offered() ? std::optional{offer_} : std::nullopt;
}

// The message can be any amount late, so the lease counts from the request that it names. If that
// is not the latest, or too long ago, asking finds out whether the grant still stands.
void Acquisition::on_handed_over(std::uint64_t request, std::uint64_t token) {
    const Duration since_asking = engine_.runtime().now() - offered_at_;
    Gate* const gate = engine_.deployment().gate(0, spec_->slot);
    if (request != offer_ || !accepts_hand_over(since_asking, spec_->options.lease) ||
        gate == nullptr || !gate->accepts_hand_over(spec_->options.lease)) {
        return wake();
    }
    const auto self = shared_from_this();
    Vote grant{Say::yes};
    grant.counter = token;
    grant.life = gate->share_life();
    record_->confirm(0, grant);
    win({record_, offered_at_, token, token, last_.round_trip});
}

void Acquisition::on_verdict(Result result, const Round& round) {
    if (state_ == State::ended) return;
    const Votes& votes = round.votes();
    last_.round_trip = engine_.runtime().now() - round.started();

    std::optional<Failure> refusal = engine_.deployment().misconfiguration();
    bool wanted = false;
    for (const Vote& vote : votes) {
        wanted = wanted || vote.wanted;
        // Each attempt on a quorum has a fresh owner, so a server that knows it was asked twice.
        if (vote.repeated && votes.size() > 1 && !keeps_owner()) {
            refusal = Failure{Errc::misconfigured,
                              "two URLs of the quorum lead to one server; list each once"};
        }
    }
    if (!refusal && result == Result::yes) refusal = imminent_voter(votes);
    if (refusal || result == Result::no) return fail(votes, refusal);
    if (result == Result::unknown) return fail(votes, explain(votes));
    if (wanted) queue_.leave_pool();
    if (!is_unanimous(votes)) return confirm_grant(round);
    win({record_, round.started(), choose_token(votes), stored_token(votes)});
}

void Acquisition::confirm_grant(const Round& first) {
    // A server that did not grant may have given the waiter a place instead.
    if (!waiter_.empty()) record_->note_place(waiter_);
    const std::uint64_t token = choose_token(first.votes());
    const auto on_confirmed = [self = shared_from_this(), this, sent = first.started(), token](
                                  Result result, const Round& second) {
        if (state_ == State::ended) return;
        if (result == Result::yes) return win({record_, sent, token, stored_token(second.votes())});
        Failure why = explain(second.votes());
        why.retry_at_once = true;
        fail(second.votes(), why);
    };
    const auto round = std::make_shared<Round>(engine_.deployment(), spec_->slot,
                                               judge_confirmation, on_confirmed);
    const RequestPtr request = record_->requests().fence(token, queue_.wants_tokens());
    for (std::size_t server = 0; server < first.votes().size(); ++server) {
        const Vote& grant = first.votes()[server];
        grant.say == Say::yes && !grant.young ? round->ask(server, request)
                                              : round->record(server, failed({}));
    }
}

void Acquisition::win(const Grant& grant) {
    if (engine_.runtime().now() >= valid_until(grant.sent, spec_->options.lease)) {
        return fail({Vote{Say::yes}},
                    Failure{Errc::unavailable,
                            "Redis at " + engine_.deployment().location(0).label() +
                                " granted the lock only after its lease of " +
                                describe(spec_->options.lease) + " was over; use a longer lease"});
    }
    end();
    queue_.on_granted(*this, grant);
}

void Acquisition::fail(const Votes& votes, const std::optional<Failure>& failure) {
    last_.split = last_.unheard = false;
    last_.changes_in = Duration::max();
    for (const Vote& vote : votes) {
        last_.split = last_.split || vote.say == Say::yes || vote.failure.effect == Effect::applied;
        last_.unheard = last_.unheard || vote.unheard;
        last_.changes_in = std::min(last_.changes_in, vote.changes_in.value_or(Duration::max()));
    }
    if (failure) last_.changes_in = failure->lasts;
    done_for_ = failure ? 0s : job_done_for(votes);
    const std::optional<std::int64_t> offer =
        failure || done_for_ > 0s ? std::nullopt : offered_seat(votes);
    if (offer) seat_ = offer;
    const bool cut = failure && failure->retry_at_once && !failure->fatal();
    most_repeats_ = offer ? repeats_for_seat : cut ? repeats_after_cut : 0;
    has_place_ = has_place_ || (!waiter_.empty() && !failure && !offer);

    if (!failure && offer_ == 0) record_->note_offer(false);
    contests_ =
        !failure && spec_->predecessor && spec_->predecessor->takes_back && contests_again(last_);
    if (!failure && !contests_) record_->keep_from_predecessor();
    if (!failure && spec_->is_job() && !spec_->predecessor)
        weigh_job_refusal(votes, offer.has_value());

    // With one server, an owner whose reply was lost asks again, and is told that it has the lock.
    if (votes.size() == 1 && !last_.split && !offer) return go_on(failure);
    if (failure && keeps_owner()) return go_on(failure);

    // Otherwise the owner is released and never asks again, or a late release could undo a retry.
    offer_ = 0;
    const auto spent = std::exchange(record_, std::make_shared<OwnerRecord>(engine_, spec_));
    spent->withdraw(engine_.runtime().now() + spec_->options.lease,
                    [self = shared_from_this(), failure](ReleaseStatus) { self->go_on(failure); });
}

void Acquisition::weigh_job_refusal(const Votes& votes, bool offered_seat) {
    const bool undoing = engine_.unconfirmed_releases() > 0;
    const std::string leaving = undoing ? "redlock1 " + engine_.identity().id : "";
    // Seats that are offered without end are a split too.
    contests_ = !job_refusals_.stands(offered_seat ? Votes(votes.size()) : votes, leaving,
                                      engine_.runtime().now());
    last_.split = last_.split || (contests_ && !offered_seat);
}

// A downgrade has no way back, so to release what a failed attempt got would let a writer in.
bool Acquisition::keeps_owner() const {
    return spec_->predecessor && !spec_->predecessor->takes_back;
}

void Acquisition::go_on(const std::optional<Failure>& failure) {
    if (state_ == State::ended) return;
    if (++repeats_ <= std::min(most_repeats_, last_.setbacks == 0 ? UINT32_MAX : 1))
        return attempt();
    // An answered release that went ahead on the same connection was not overtaken, and even after
    // a redirection it wakes a waiter that has a place.
    const auto release = std::exchange(own_release_, nullptr);
    if (release && !failure &&
        (!release->answered || waiter_.empty() || engine_.options().min_replicas > 0)) {
        return release->then([alive = weak_from_this()] {
            const auto self = alive.lock();
            if (self && self->state_ != State::ended) self->attempt();
        });
    }
    repeats_ = 0;
    last_.outage = failure.has_value();
    last_.split = last_.split || most_repeats_ > 0;
    last_.setbacks = last_.outage || last_.split ? last_.setbacks + 1 : 0;
    last_.refusals += last_.outage ? 0 : 1;
    state_ = State::refused;
    // A server that is most likely new is waited for, as a part of the first attempt.
    const bool waits_out = failure && failure->cause == Cause::first_grace;
    contests_ || waits_out ? pause() : queue_.on_refused(failure, done_for_);
}

void Acquisition::pause() {
    assert(state_ == State::refused);
    if (spec_->options.wait == Wait::queue && !last_.outage) {
        Switchboard& board = engine_.switchboard();
        last_.stale = last_.stale || (!own_channel_.linked() && news_count_ != board.news_count());
        last_.hearing = board.listen(own_channel_, spec_->slot, engine_.channel_for(*spec_));
        if (spec_->rule_is_channel) board.listen(foreign_channel_, spec_->slot, spec_->rule);
    }
    state_ = State::pausing;
    Runtime& runtime = engine_.runtime();
    const Pause pause = pause_after(last_, spec_->options);
    timer_.set(runtime.now() + std::min(pause.fixed + runtime.jitter(pause.jittered), pause.limit));
}

void Acquisition::abandon(bool leave_place) {
    end();
    record_->rename(false, seat_);  // After a withdrawal it has no owner yet.
    if (leave_place && !waiter_.empty()) record_->note_place(waiter_);
    record_->release(false, engine_.runtime().now() + spec_->options.lease, nullptr);
}

void Acquisition::end() {
    state_ = State::ended;
    timer_.cancel();
    own_channel_.unlink();
    if (foreign_channel_.linked()) {
        engine_.switchboard().leave(foreign_channel_, spec_->rule);
    }
}

}  // namespace redlock::detail
