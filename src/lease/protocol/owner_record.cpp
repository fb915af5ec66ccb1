#include "lease/protocol/owner_record.hpp"

#include <algorithm>
#include <cassert>

#include "lease/protocol/timing.hpp"

namespace redlock::detail {
namespace {

ReleaseStatus status_of(Verdict::Result result) {
    if (result == Verdict::Result::yes) return ReleaseStatus::released;
    return result == Verdict::Result::no ? ReleaseStatus::lost : ReleaseStatus::unknown;
}

/// No user learns how it went, so a quorum does not wait out a silent server for the result.
Verdict judge_unused_release(const Votes& votes) {
    Verdict verdict = judge_release(votes);
    if (verdict.wait == Verdict::Wait::fully && votes.size() > 1) {
        verdict.wait = Verdict::Wait::patiently;
    }
    return verdict;
}

}  // namespace

OwnerRecord::OwnerRecord(Session& session, SpecPtr spec)
    : session_{session}, spec_{std::move(spec)}, traces_(session.deployment.size()) {}

std::string OwnerRecord::id() const {
    return owner_id(session_.identity, owner_, spec_->settings->owner_fields, spec_->options.note);
}

ScriptRequests OwnerRecord::requests() const {
    auto& [serial, text] = session_.last_owner;
    if (serial != owner_.serial || serial == 0) session_.last_owner = {owner_.serial, id()};
    return session_.requests(*spec_, text);
}

void OwnerRecord::leave_for_takeover(bool renew) {
    const auto send_to_all = [this](const RequestPtr& request) {
        for (std::size_t server = 0; server < traces_.size(); ++server) {
            ++session_.releases.count;
            session_.deployment.route(server).send(
                request, [&releases = session_.releases](const Outcome&) { releases.one_ended(); });
        }
    };
    if (renew) send_to_all(requests().renew(spec_->options.lease, 1));
    // With no owner id, the release can end no hold.
    if (waiter_) send_to_all(session_.requests(*spec_, "-").release({false, *waiter_, false}));
}

void OwnerRecord::rename(bool pooled, std::optional<std::int64_t> seat) {
    if (offered_) return;
    for (const Trace& trace : traces_) {
        if (trace.presence != Presence::none || trace.puts_under_way > 0) return;
    }
    owner_ = {session_.next_serial(), session_.runtime().wall_clock(),
              seat.value_or(Owner::no_seat), pooled};
}

void OwnerRecord::give_back_to(std::string owner, Duration lease) {
    give_back_ = std::make_unique<GiveBack>(GiveBack{std::move(owner), lease});
}

void OwnerRecord::note_place(std::string waiter) {
    if (!waiter_) waiter_ = std::make_unique<std::string>(std::move(waiter));
    for (Trace& trace : traces_) trace.queued = true;
}

void OwnerRecord::put(std::size_t server, RequestPtr request, std::shared_ptr<Round> round) {
    assert(state_ == State::open);
    ++traces_[server].puts_under_way;
    const bool early =
        give_back_ && session_.releases.giving_back.count({server, give_back_->owner}) > 0;
    auto on_reply = [self = shared_from_this(), server, early,
                     voting = std::move(round)](Outcome outcome) {
        Vote vote = voting ? voting->read(std::move(outcome)) : read_vote(std::move(outcome));
        // What it found may be the hold of an earlier try that failed, and not a rival's.
        if (early && vote.say == Vote::Say::no) {
            vote = failed({Errc::unavailable, "an earlier adoption has yet to be undone"});
        }
        self->on_put(server, vote);
        if (voting) voting->record(server, std::move(vote));
    };
    session_.deployment.route(server).send(std::move(request), std::move(on_reply));
}

void OwnerRecord::confirm(std::size_t server, const Vote& yes) {
    Trace& trace = traces_[server];
    trace.presence = Presence::certain;
    trace.stamp = std::max(trace.stamp, yes.counter);
    if (yes.life) trace.life = yes.life;
}

bool OwnerRecord::is_on_every_server() const {
    return std::all_of(traces_.begin(), traces_.end(),
                       [](const Trace& trace) { return trace.presence == Presence::certain; });
}

bool OwnerRecord::may_be_forgotten_by(std::size_t server) const {
    const LifePtr& known = traces_[server].life;
    if (!known || token_ == 0) return false;
    const Gate* const gate = session_.deployment.gate(server, spec_->slot);
    return gate != nullptr && gate->life() != known.get();
}

RequestPtr OwnerRecord::reclaim(std::size_t server, Duration duration, std::uint64_t level) const {
    const Trace& trace = traces_[server];
    const std::uint64_t closed_up_to = trace.life->closed_up_to;
    return requests().reclaim(
        {duration, level, token_, std::max(trace.stamp, closed_up_to), closed_up_to > 0});
}

// One that is under way finds out by itself.
void OwnerRecord::repeat_release(std::size_t server, Time released_at) {
    if (traces_[server].releases_under_way > 0 || !may_be_forgotten_by(server)) return;
    // A job that is to do again may have a later run, whose reclaim a new mark would refuse.
    const Duration memory = spec_->settings->memory;
    if (memory > 0s && session_.now() >= valid_until(released_at, memory)) {
        undone_ = true;
        finishes_ = traces_[server].only_finishes = false;
    }
    send_release(server, nullptr, 1, true);
}

void OwnerRecord::on_put(std::size_t server, const Vote& vote) {
    Trace& trace = traces_[server];
    --trace.puts_under_way;
    const Effect effect = vote.say == Vote::Say::yes ? Effect::applied : vote.failure.effect;
    if (effect == Effect::applied) confirm(server, vote);
    if (effect == Effect::unknown) trace.presence = std::max(trace.presence, Presence::possible);

    // The release that went ahead may have overtaken this request, or have been given up.
    if (state_ == State::open) return;
    const bool reached = vote.say != Vote::Say::failed || effect != Effect::none;
    if (effect != Effect::none || (reached && trace.queued)) send_release(server, nullptr, 1, true);
    trace.release_deferred = false;
    session_.releases.one_ended();
}

bool OwnerRecord::may_reclaim(std::size_t server) const {
    return !give_back_ && !traces_[server].only_finishes && may_be_forgotten_by(server);
}

bool OwnerRecord::needs_release(std::size_t server) const {
    const Trace& trace = traces_[server];
    if (trace.release_deferred) return false;
    if (trace.only_finishes) return true;
    return trace.presence != Presence::none || trace.queued || trace.puts_under_way > 0;
}

void OwnerRecord::withdraw(Time give_up_at, Released done) {
    waiter_.reset();
    // After a plain refusal the servers yet to answer will most likely refuse too.
    const bool refused = std::all_of(traces_.begin(), traces_.end(), [](const Trace& trace) {
        return trace.presence == Presence::none;
    });
    for (Trace& trace : traces_) {
        trace.queued = false;
        trace.release_deferred = refused && trace.puts_under_way > 0;
    }
    release(false, give_up_at, std::move(done));
}

void OwnerRecord::release(bool used, Time give_up_at, Released done) {
    // A request that is under way may make the hold yet, so the release is not over before it is.
    for (const Trace& trace : traces_) {
        if (state_ == State::open) session_.releases.count += trace.puts_under_way;
    }
    state_ = State::released;
    used_ = used;
    if (used) give_back_.reset();
    give_up_at_ = give_up_at;
    finishes_ = finishes_ && used && !undone_;
    for (Trace& trace : traces_)
        trace.only_finishes = finishes_ && trace.presence == Presence::none;
    if (offered_) traces_[0].presence = std::max(traces_[0].presence, Presence::possible);
    std::shared_ptr<Round> round;
    if (done) {
        round = std::make_shared<Round>(
            session_.deployment, spec_->slot, used ? judge_release : judge_unused_release,
            [tell = std::move(done)](auto result, const Round&) { tell(status_of(result)); });
    }
    // Nobody waits for a server that failed to answer before, or that has nothing to remove.
    const auto awaited = [this](std::size_t server) {
        const Trace& trace = traces_[server];
        return trace.presence == Presence::certain ||
               (trace.puts_under_way > 0 && !trace.release_deferred);
    };
    for (std::size_t server = 0; server < traces_.size(); ++server) {
        if (needs_release(server))
            send_release(server, awaited(server) ? round : nullptr, 1, false);
    }
    for (std::size_t server = 0; round && server < traces_.size(); ++server) {
        if (awaited(server)) continue;
        round->record(
            server, traces_[server].presence == Presence::none ? Vote{Vote::Say::no} : failed({}));
    }
}

void OwnerRecord::send_release(std::size_t server, std::shared_ptr<Round> round, unsigned tries,
                               bool may_have_run) {
    if (tries == 1) ++session_.releases.count;
    if (tries == 1) ++traces_[server].releases_under_way;
    if (tries == 1 && give_back_) session_.releases.giving_back.emplace(server, give_back_->owner);
    const bool reclaims = may_reclaim(server);
    auto on_reply = [self = shared_from_this(), this, server, voting = std::move(round), tries,
                     may_have_run, reclaims](Outcome outcome) {
        Vote vote = read_vote(std::move(outcome));
        const bool lacks_hold = vote.say == Vote::Say::no;
        if (lacks_hold && ((!reclaims && may_reclaim(server)) ||
                           (finishes_ && !std::exchange(traces_[server].only_finishes, true)))) {
            return send_release(server, voting, tries + 1, may_have_run);
        }
        if (vote.life && traces_[server].life) traces_[server].life = vote.life;
        const bool unanswered = vote.say == Vote::Say::failed;
        const bool ran = may_have_run || vote.failure.effect != Effect::none;
        if (unanswered && vote.failure.retry_at_once && tries == 1) {
            return send_release(server, voting, tries + 1, ran);
        }
        // A place in the queue is not worth retrying for: it expires within seconds. Nor is a
        // refused login repeated, since servers and their guards count those.
        const bool may_heal = !vote.failure.fatal() || vote.failure.code == Errc::server;
        Runtime& runtime = session_.runtime();
        if (unanswered && may_heal && traces_[server].presence != Presence::none &&
            runtime.now() < give_up_at_) {
            runtime.after(runtime.jitter(doubled(10ms, tries, 250ms)), [self, server, tries] {
                self->send_release(server, nullptr, tries + 1, true);
            });
        } else {
            end_release(server);
            // The answer may be that of a master which has been replaced meanwhile.
            if (vote.life && !reclaims) repeat_release(server, runtime.now());
        }
        // Finding nothing proves no loss if an earlier try may have removed the key.
        if (voting) voting->record(server, vote.say == Vote::Say::no && ran ? failed({}) : vote);
    };
    session_.deployment.route(server).send(
        reclaims ? reclaiming_release(server) : release_request(server), std::move(on_reply));
}

// After the grace, only the servers' clocks would tell an earlier holder from a later one.
RequestPtr OwnerRecord::reclaiming_release(std::size_t server) const {
    const bool in_grace = session_.deployment.gate(server, spec_->slot)->in_grace();
    return requests().reclaim_and_release(token_, traces_[server].stamp, used_ && !undone_,
                                          !in_grace);
}

RequestPtr OwnerRecord::release_request(std::size_t server) const {
    if (give_back_) return requests().succeed(give_back_->owner, id(), give_back_->lease);
    const std::string_view waiter = waiter_ ? std::string_view{*waiter_} : std::string_view{};
    // Another library's waiters are in no queue, and must find the lock free when it is announced.
    const bool hands_over = session_.deployment.has_one_order() && !leaves_gap_ &&
                            spec_->settings->foreign_channel.empty();
    const Trace& trace = traces_[server];
    const bool only_leaves =
        traces_.size() > 1 && trace.presence == Presence::none && trace.puts_under_way == 0;
    return requests().release({used_ && !undone_, waiter, hands_over, only_leaves && !finishes_,
                               token_ > 0 || used_, trace.only_finishes});
}

void OwnerRecord::end_release(std::size_t server) {
    --traces_[server].releases_under_way;
    auto& all = session_.releases.giving_back;
    const auto found = give_back_ ? all.find({server, give_back_->owner}) : all.end();
    if (found != all.end()) all.erase(found);
    session_.releases.one_ended();
}

}  // namespace redlock::detail
