#include "lease/hold/hold.hpp"

#include <cassert>

#include "lease/protocol/timing.hpp"

namespace redlock::detail {
namespace {

using Result = Verdict::Result;

std::optional<Failure> failure_of(Result result, const Round& round) {
    if (result != Result::unknown) return std::nullopt;
    return explain(round.votes());
}

}  // namespace

Hold::Hold(const Grant& grant, const Events& events)
    : record_{grant.record},
      events_{events},
      timer_{Timer::calling<&Hold::on_timer>(session().runtime(), this)},
      deadline_{valid_until(grant.sent, options().lease)},
      deadline_set_at_{session().now()},
      renew_at_{next_renewal(grant.sent, options().lease)},
      next_token_{grant.first_token},
      last_token_{grant.last_token} {
    if (grant.gap_after) gap_from_ = deadline_set_at_ + *grant.gap_after;
    record_->note_token(last_token_);
    schedule();
}

void Hold::lend_to(LeaseState& lease) {
    assert(state_ == State::idle);
    lease.holds.push_back(shared_from_this());
    state_ = State::lent;
    user_ = &lease;
    lease.token = std::max(lease.token, next_token_++);
    lease.seat = record_->seat();
    lease.follow_holds();
    if (record_->spec()->part) schedule();
}

void Hold::end_user() {
    used_ = used_ || (user_ != nullptr && user_->granted_at != never && !user_->undelivered);
    user_ = nullptr;
    if (keeper_ != nullptr) session().runtime().mark(keeper_->owner);
}

void Hold::end_use(OwnerRecord::Released done) {
    if (keeper_ == nullptr) return release(std::move(done));
    assert(state_ == State::lent);
    end_user();
    state_ = State::returned;
    keeper_->on_return = std::move(done);
}

void Hold::keep_idle() {
    assert(state_ == State::returned);
    state_ = State::idle;
    if (const auto done = std::exchange(keeper_->on_return, nullptr)) done(ReleaseStatus::released);
}

bool Hold::renews() const {
    return gathering() || (options().auto_renew && renewals_ < options().max_renewals);
}

void Hold::check_by(Time latest, bool reported) {
    reports_next_ = reports_next_ && reported;
    check_at_ = std::min(check_at_, latest);
    schedule();
}

void Hold::on_doubt() {
    for (std::size_t server = 0; server < session().deployment.size(); ++server) {
        renewing_ = renewing_ && !record_->may_be_forgotten_by(server);
    }
    check_by(session().now());
}

Time Hold::replicated_deadline() const {
    const Life* const life = record_->life_on(0);
    const bool replicated = life != nullptr && deadline_set_at_ <= life->replicated_before;
    return replicated ? deadline_ : earlier_replicated_deadline_;
}

void Hold::fall_back_on_replicas() {
    const Time deadline = replicated_deadline();
    if (deadline >= deadline_) return;
    const auto self = shared_from_this();
    const Time now = session().now();
    if (deadline <= now) {
        return lose("its master may have been replaced, and no replica is known to have the lock");
    }
    deadline_ = deadline;
    if (user_ != nullptr) user_->follow_holds();
    check_by(now);
}

void Hold::move_deadline(Time deadline) {
    if (deadline <= deadline_) return;
    earlier_replicated_deadline_ = replicated_deadline();
    deadline_ = deadline;
    deadline_set_at_ = session().now();
}

Time Hold::next_contact() const { return std::min(check_at_, renews() ? renew_at_ : never); }

void Hold::schedule() {
    if (active()) timer_.set(renewing_ ? deadline_ : std::min(deadline_, next_contact()));
}

void Hold::on_timer() {
    const auto self = shared_from_this();
    if (!survives(Result::unknown)) return;
    // A fixed lease's timer may date from when it was gathering its names.
    session().now() >= next_contact() ? renew() : schedule();
}

void Hold::renew() {
    const Time now = session().now();
    // A check between renewals must not lengthen a lease whose renewals are counted.
    const bool due = renews_without_end(options()) || (renews() && now >= renew_at_);
    renewing_ = true;
    check_at_ = never;
    schedule();
    const auto on_result = [this, now, due, counts = !gathering()](
                               bool held, const std::optional<Failure>& failure) {
        renewing_ = false;
        if (held && due) {
            renewals_ += counts ? 1 : 0;
            renew_at_ = next_renewal(now, lease_);
        } else if (failure) {
            Runtime& runtime = session().runtime();
            const Duration pause = std::min<Duration>(lease_ / 20, 500ms);
            (due ? renew_at_ : check_at_) = runtime.now() + runtime.jitter(pause);
        }
        schedule();
    };
    prolong(due ? lease_ : deadline_ - now, true, on_result, std::exchange(reports_next_, true));
}

void Hold::lengthen(Duration lease) {
    if (lease <= lease_) return;
    lease_ = lease;
    reusable_ = false;
    check_by(session().now());
}

std::string Hold::reveal_owner() {
    reusable_ = false;
    return record_->id();
}

void Hold::extend(Duration duration, Confirmed done) {
    reusable_ = false;
    prolong(with_drift(duration), true, std::move(done));
}

void Hold::confirm(Confirmed done) {
    const auto on_result = [this, tell = std::move(done)](bool held, const auto& failure) {
        if (failure) check_by(session().now(), false);
        if (tell) tell(held, failure);
    };
    prolong(deadline_ - session().now(), true, on_result, false);
}

void Hold::prolong(Duration duration, bool may_retry, Confirmed done, bool reported) {
    const auto self = shared_from_this();
    const auto on_verdict = [self, this, duration, may_retry, reported, unseen = gathering(),
                             life = record_->life_on(0),
                             tell = std::move(done)](Result result, const Round& round) {
        // What the replicas of an earlier master had says nothing of this one's.
        if (record_->life_on(0) != life) {
            earlier_replicated_deadline_ = {};
            deadline_set_at_ = session().now();
        }
        const std::optional<Failure> failure = failure_of(result, round);
        if (failure) renewal_failure_ = std::make_unique<Failure>(*failure);
        if (result == Result::yes) renewal_failure_.reset();
        if (!survives(result)) return tell(false, std::nullopt);
        if (failure && failure->retry_at_once && may_retry)
            return prolong(duration, false, tell, reported);
        if (!failure) {
            move_deadline(valid_until(round.started(), duration));
            if (user_ != nullptr && !user_->follow_holds()) lose("its time ran out");
            if (!active()) return tell(false, std::nullopt);
            schedule();
            for (std::size_t server = 0; server < round.votes().size(); ++server) {
                refill(round, server);
            }
        }
        if (!unseen && (reported || failure))
            events_.renewal(*record_->spec(), user_, round.started(), failure);
        tell(!failure, failure);
    };

    Deployment& deployment = session().deployment;
    const auto round =
        std::make_shared<Round>(deployment, record_->spec()->slot, judge_confirmation, on_verdict);
    const RequestPtr request = record_->requests().renew(duration, take_level());
    for (std::size_t server = 0; server < deployment.size(); ++server) {
        ask_server(server, round, request, duration);
    }
}

Duration Hold::time_to_cover() const { return with_drift(deadline_ - session().now()); }

void Hold::ask_server(std::size_t server, const std::shared_ptr<Round>& round, RequestPtr renewal,
                      Duration duration) {
    if (record_->may_be_forgotten_by(server)) {
        duration = std::max(duration, time_to_cover());
        return record_->put(server, record_->reclaim(server, duration, take_level()), round);
    }
    auto on_reply = [self = shared_from_this(), this, server, round, duration](Outcome outcome) {
        Vote vote = round->read(std::move(outcome));
        const bool valid = active() && session().now() < deadline_;
        if (valid && vote.say == Vote::Say::yes) record_->confirm(server, vote);
        if (valid && vote.say == Vote::Say::no && record_->may_be_forgotten_by(server)) {
            return ask_server(server, round, nullptr, duration);
        }
        const bool confirmed = judge_confirmation(round->votes()).result == Result::yes;
        round->record(server, std::move(vote));
        if (confirmed) refill(*round, server);
    };
    session().deployment.route(server).send(std::move(renewal), std::move(on_reply));
}

// Puts the hold back on a server that lacks it, whatever that server has granted since. That is
// done only after a round that a majority confirmed, or a renewal could take a lost lock again.
void Hold::refill(const Round& round, std::size_t server) {
    const Duration left = time_to_cover();
    if (!active() || session().now() >= deadline_ || round.votes()[server].say != Vote::Say::no)
        return;
    record_->put(
        server,
        record_->requests().reclaim({left, user_ != nullptr ? user_->level() : 1, last_token_, {}}),
        nullptr);
}

void Hold::raise_last_token(std::uint64_t token) {
    last_token_ = std::max(last_token_, token);
    record_->note_token(last_token_);
}

void Hold::store_token(std::uint64_t token, Confirmed done) {
    raise_last_token(token);
    fence(token, false, std::move(done));
}

void Hold::reserve_tokens() {
    if (tokens_left() > low_on_tokens_ || std::exchange(reserving_, true)) return;
    fence(last_token_, true, [this](bool held, const auto&) {
        reserving_ = false;
        low_on_tokens_ = tokens_left() / 2;
        // A counter that is ahead of its server's clock yields no block, however often asked.
        reusable_ = reusable_ && held && tokens_left() > 0;
        if (keeper_ != nullptr) session().runtime().mark(keeper_->owner);
    });
}

// Every value between this hold's last token and the counter is free for it to use: nobody else
// has had the name meanwhile, and whoever is next starts above the counter.
void Hold::fence(std::uint64_t token, bool with_block, Confirmed done) {
    Deployment& deployment = session().deployment;
    const auto round =
        std::make_shared<Round>(deployment, record_->spec()->slot, judge_confirmation,
                                [self = shared_from_this(), this, tell = std::move(done)](
                                    Result result, const Round& vote) {
                                    if (!survives(result)) return tell(false, std::nullopt);
                                    if (result == Result::yes)
                                        raise_last_token(stored_token(vote.votes()));
                                    tell(result == Result::yes, failure_of(result, vote));
                                });
    const RequestPtr request = record_->requests().fence(token, with_block);
    for (std::size_t server = 0; server < deployment.size(); ++server) round->ask(server, request);
}

bool Hold::survives(Result result) {
    if (active() && session().now() >= deadline_) {
        lose(renews() ? "Redis confirmed no renewal in time" : "its time ran out");
    }
    if (!active() || result != Result::no) return active();
    removed_ = true;
    for (std::size_t server = 0; server < session().deployment.size(); ++server) {
        removed_ = removed_ && !record_->may_be_forgotten_by(server);
    }
    lose("its key was deleted, or has expired");
    return false;
}

void Hold::lose(const char* cause) {
    if (user_ != nullptr) return lose_lease(*user_, cause, events_);
    release(keeper_ != nullptr ? std::exchange(keeper_->on_return, nullptr) : nullptr);
}

void Hold::stop() {
    unlink();
    timer_.cancel();
    end_user();
    state_ = State::stopped;
    keeper_ = nullptr;
}

void Hold::recover() noexcept {
    const Time now = session().now();
    renewing_ = reserving_ = false;
    try {
        if (user_ != nullptr && user_->held(now))
            return timer_.set(std::min(deadline_, now + 10ms));
    } catch (const std::bad_alloc&) {
        // Without a timer, nothing would report the end of the lease.
    }
    if (user_ != nullptr) lose_lease(*user_, "memory ran out", events_);
    stop();
}

// A run that was told of its loss may have stopped halfway, like one that crashed. Whoever forced a
// run out wants the job done again.
void Hold::end_run(bool undone, bool whole) {
    if (undone) return record_->leave_undone();
    if (!removed_ && (whole || spec().settings->crash_counts)) record_->finish_regardless();
}

void Hold::release(OwnerRecord::Released done) {
    stop();
    const Time now = session().now();
    if (now >= gap_from_) record_->leave_gap();
    // A lease that is over has nothing to take back.
    if (now >= deadline_) record_->note_token(0);
    record_->release(used_, std::max(deadline_, now + lease_), std::move(done));
    session().recent_releases.add(record_);
}

void lose_lease(LeaseState& lease, const char* cause, const Events& events) noexcept {
    if (!lease.lose()) return;
    if (lease.granted_at != never) events.loss(lease, cause);
    for (const auto& hold : lease.holds) hold->stop();
}

Hold::Confirmed after_all(std::size_t count, std::function<void(std::optional<Failure>)> done) {
    const auto pending = std::make_shared<std::size_t>(count);
    const auto worst = std::make_shared<std::optional<Failure>>();
    return [pending, worst, tell = std::move(done)](bool, const std::optional<Failure>& failure) {
        if (failure) *worst = failure;
        if (--*pending == 0) tell(*worst);
    };
}

}  // namespace redlock::detail
