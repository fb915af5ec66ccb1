#include "lease/acquire/attempt.hpp"

namespace redlock::detail {
namespace {

using Result = Verdict::Result;
using Say = Vote::Say;

/// The handlers of its rounds share it.
struct Attempt : std::enable_shared_from_this<Attempt> {
    void on_verdict(Result result, const Round& round);
    void confirm(const Round& first);
    void win(std::uint64_t first_token, std::uint64_t last_token) const;
    void fail(const Votes& votes, std::optional<Failure> why) const {
        done({std::nullopt, std::move(why), votes, round_trip});
    }

    std::shared_ptr<OwnerRecord> owner;
    AttemptTerms terms;
    std::function<void(Answer)> done;
    Time sent{};
    Duration round_trip{};
    bool wanted = false;
};

void Attempt::on_verdict(Result result, const Round& round) {
    if (owner->released()) return;
    const Votes& votes = round.votes();
    sent = round.started();
    round_trip = owner->session().now() - sent;

    std::optional<Failure> refusal = owner->session().deployment.misconfiguration();
    for (const Vote& vote : votes) {
        wanted = wanted || vote.wanted;
        // Each attempt on a quorum has a fresh owner, so a server that knows it was asked twice.
        if (vote.repeated && votes.size() > 1 && !terms.owner_repeats) {
            refusal = Failure{Errc::misconfigured,
                              "two URLs of the quorum lead to one server; list each once"};
        }
    }
    if (!refusal && result == Result::yes) refusal = imminent_voter(votes);
    if (refusal || result == Result::no) return fail(votes, refusal);
    if (result == Result::unknown) return fail(votes, explain(votes));
    if (!is_unanimous(votes)) return confirm(round);
    win(choose_token(votes), stored_token(votes));
}

void Attempt::confirm(const Round& first) {
    // A server that did not grant may have given the waiter a place instead.
    if (!terms.waiter.empty()) owner->note_place(terms.waiter);
    const std::uint64_t token = choose_token(first.votes());
    const auto on_confirmed = [self = shared_from_this(), this, token](Result result,
                                                                       const Round& second) {
        if (owner->released()) return;
        if (result == Result::yes) return win(token, stored_token(second.votes()));
        Failure why = explain(second.votes());
        why.retry_at_once = true;
        fail(second.votes(), why);
    };
    const auto round = std::make_shared<Round>(owner->session().deployment, owner->spec()->slot,
                                               judge_confirmation, on_confirmed);
    const RequestPtr request = owner->requests().fence(token, terms.with_tokens);
    for (std::size_t server = 0; server < first.votes().size(); ++server) {
        const Vote& grant = first.votes()[server];
        grant.say == Say::yes && !grant.young ? round->ask(server, request)
                                              : round->record(server, failed({}));
    }
}

void Attempt::win(std::uint64_t first_token, std::uint64_t last_token) const {
    const Millis lease = owner->spec()->options.lease;
    if (owner->session().now() < valid_until(sent, lease)) {
        return done({Grant{owner, sent, first_token, last_token, wanted}});
    }
    fail({Vote{Say::yes}},
         Failure{Errc::unavailable, "Redis at " + owner->session().deployment.location(0).label() +
                                        " granted the lock only after its lease of " +
                                        describe(lease) + " was over; use a longer lease"});
}

}  // namespace

void attempt(const std::shared_ptr<OwnerRecord>& owner, AttemptTerms terms,
             std::function<void(Answer)> done) {
    Deployment& deployment = owner->session().deployment;
    const auto self = std::make_shared<Attempt>();
    self->owner = owner;
    self->terms = std::move(terms);
    self->done = std::move(done);
    const auto round = std::make_shared<Round>(
        deployment, owner->spec()->slot, self->terms.judge,
        [self](Result result, const Round& votes) { self->on_verdict(result, votes); });
    for (std::size_t server = 0; server < deployment.size(); ++server) {
        owner->put(server, self->terms.request, round);
    }
}

void note_refusal(Refusal& last, const Answer& answer) {
    const std::optional<Failure>& failure = answer.failure;
    // The end of an outage, such as a new server's grace, gives a try all its repeats again.
    if (last.outage && !failure) last.setbacks = 0;
    last.outage = failure.has_value();
    last.cut = failure && failure->retry_at_once && !failure->fatal();
    last.unsettled = failure && failure->cause == Cause::first_grace;
    last.split = last.unheard = false;
    last.round_trip = answer.round_trip;
    last.changes_in = Duration::max();
    for (const Vote& vote : answer.votes) {
        last.split = last.split || vote.say == Say::yes || vote.failure.effect == Effect::applied;
        last.unheard = last.unheard || vote.unheard;
        last.changes_in = std::min(last.changes_in, vote.changes_in.value_or(Duration::max()));
    }
    if (failure) last.changes_in = failure->lasts;
}

void replace_owner(std::shared_ptr<OwnerRecord>& owner, Task then) {
    Session& session = owner->session();
    const auto spent = std::exchange(owner, std::make_shared<OwnerRecord>(session, owner->spec()));
    spent->withdraw(session.now() + spent->spec()->options.lease,
                    [go_on = std::move(then)](ReleaseStatus) { go_on(); });
}

std::optional<std::int64_t> first_seat(Session& session, const LockSpec& lock) {
    const Kind::Seats seats = lock.kind->seats;
    if (seats == Kind::Seats::none ||
        (seats == Kind::Seats::on_a_quorum && session.deployment.has_one_order())) {
        return std::nullopt;
    }
    return session.runtime().random_below(lock.settings->seats);
}

}  // namespace redlock::detail
