#include "lease/hold.hpp"

#include "lease/engine.hpp"
#include "lease/line.hpp"
#include "lease/timing.hpp"

namespace redlock::detail {
namespace {

using Result = Verdict::Result;

std::optional<Failure> failure_of(Result result, const Round& round) {
    if (result != Result::unknown) return std::nullopt;
    return explain(round.votes());
}

}  // namespace

Hold::Hold(Grant grant, Line& line)
    : stake_{std::move(grant.stake)},
      line_{&line},
      timer_{Timer::calling<&Hold::on_timer>(engine().runtime(), this)},
      deadline_{valid_until(grant.sent, options().lease)},
      renew_at_{next_renewal(grant.sent, options().lease)},
      next_token_{grant.first_token},
      last_token_{grant.last_token} {
    engine().add_hold(*this);
    schedule();
}

void Hold::lend_to(LeaseState& lease) {
    user_ = &lease;
    lease.token = std::max(lease.token, next_token_++);
    lease.seat = stake_->seat();
    lease.holds.push_back(shared_from_this());
    lease.follow_holds();
    if (stake_->claim()->part) schedule();
}

bool Hold::renews() const {
    return gathering() || (options().auto_renew && renewals_ < options().max_renewals);
}

void Hold::check_by(Time latest) {
    check_at_ = std::min(check_at_, latest);
    schedule();
}

Time Hold::next_contact() const { return std::min(check_at_, renews() ? renew_at_ : never); }

void Hold::schedule() {
    if (active()) timer_.set(renewing_ ? deadline_ : std::min(deadline_, next_contact()));
}

void Hold::on_timer() {
    const auto self = shared_from_this();
    if (!survives(Result::unknown)) return;
    // A fixed lease's timer may date from when it was gathering its names.
    engine().runtime().now() >= next_contact() ? renew() : schedule();
}

void Hold::renew() {
    const Time now = engine().runtime().now();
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
            renew_at_ = next_renewal(now, options().lease);
        } else if (failure) {
            Runtime& runtime = engine().runtime();
            const Duration pause = std::min<Duration>(Duration{options().lease} / 20, 500ms);
            (due ? renew_at_ : check_at_) = runtime.now() + runtime.jitter(pause);
        }
        schedule();
    };
    prolong(due ? Duration{options().lease} : deadline_ - now, true, on_result);
}

void Hold::extend(Duration duration, Confirmed done) {
    extended_ = true;
    prolong(with_drift(duration), true, std::move(done));
}

void Hold::prolong(Duration duration, bool may_retry, Confirmed done) {
    const auto self = shared_from_this();
    const auto on_verdict = [self, this, duration, may_retry, unseen = gathering(),
                             tell = std::move(done)](Result result, const Round& round) {
        const std::optional<Failure> failure = failure_of(result, round);
        if (!survives(result)) return tell(false, std::nullopt);
        if (failure && failure->retry_at_once && may_retry) return prolong(duration, false, tell);
        if (!failure) {
            deadline_ = std::max(deadline_, valid_until(round.started(), duration));
            if (user_ != nullptr && !user_->follow_holds()) lose("its time ran out");
            if (!active()) return tell(false, std::nullopt);
            schedule();
            for (std::size_t server = 0; server < round.votes().size(); ++server) {
                refill(round, server);
            }
        }
        if (!unseen) engine().report_renewal(*stake_->claim(), user_, round.started(), failure);
        tell(!failure, failure);
    };

    Deployment& deployment = engine().deployment();
    const auto round =
        std::make_shared<Round>(deployment, stake_->claim()->slot, judge_confirmation, on_verdict);
    const RequestPtr request =
        stake_->calls().renew(duration, user_ != nullptr ? user_->take_depth() : 1);
    for (std::size_t server = 0; server < deployment.size(); ++server) {
        deployment.route(server).send(request, [self, round, server](Outcome outcome) {
            const bool confirmed = judge_confirmation(round->votes()).result == Result::yes;
            round->record(server, round->read(std::move(outcome)));
            if (confirmed) self->refill(*round, server);
        });
    }
}

// Only after a round that a majority confirmed, or it would be a renewal that retakes.
void Hold::refill(const Round& round, std::size_t server) {
    const Duration left = deadline_ - engine().runtime().now();
    if (!active() || left <= 0s) return;
    const Vote::Say say = round.votes()[server].say;
    if (say == Vote::Say::yes) stake_->confirm(server);
    if (say == Vote::Say::no)
        stake_->put(server, stake_->calls().refill(last_token_, left), nullptr);
}

void Hold::store_token(std::uint64_t token, Confirmed done) {
    last_token_ = std::max(last_token_, token);
    fence(token, false, std::move(done));
}

void Hold::reserve_tokens(Confirmed done) { fence(last_token_, true, std::move(done)); }

// Every value between this hold's last token and the counter is free for it to use: nobody else
// has had the name meanwhile, and whoever is next starts above the counter.
void Hold::fence(std::uint64_t token, bool with_block, Confirmed done) {
    Deployment& deployment = engine().deployment();
    const auto round = std::make_shared<Round>(
        deployment, stake_->claim()->slot, judge_confirmation,
        [self = shared_from_this(), this, tell = std::move(done)](Result result,
                                                                  const Round& vote) {
            if (!survives(result)) return tell(false, std::nullopt);
            if (result == Result::yes)
                last_token_ = std::max(last_token_, stored_token(vote.votes()));
            tell(result == Result::yes, failure_of(result, vote));
        });
    const RequestPtr request = stake_->calls().fence(token, with_block);
    for (std::size_t server = 0; server < deployment.size(); ++server) round->ask(server, request);
}

bool Hold::survives(Result result) {
    if (active() && engine().runtime().now() >= deadline_) {
        lose(renews() ? "Redis confirmed no renewal in time" : "its time ran out");
    }
    if (active() && result == Result::no) lose("its key was deleted, or has expired");
    return active();
}

void Hold::lose(const char* cause) {
    if (user_ != nullptr) return engine().lose(*user_, cause);
    line_->give_up();
}

void Hold::stop() {
    if (!std::exchange(active_, false)) return;
    engine().remove_hold(*this);
    timer_.cancel();
    used_ = used_ || (user_ != nullptr && user_->granted_at != never && !user_->abandoned);
    user_ = nullptr;
    line_ = nullptr;
}

void Hold::release(Stake::Released done) {
    stop();
    const Time now = engine().runtime().now();
    stake_->release(used_, std::max(deadline_, now + options().lease), std::move(done));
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
