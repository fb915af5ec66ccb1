#include "lease/acquisition.hpp"

#include "lease/engine.hpp"
#include "lease/line.hpp"
#include "lease/timing.hpp"

namespace redlock::detail {
namespace {

using Result = Verdict::Result;
using Say = Vote::Say;

/// Attempts that may follow at once within what the line sees as one: after a cut connection, or
/// to take the seat that the servers offered.
constexpr unsigned most_repeats = 4;

/// The longest pause of a waiter that cannot be woken, and of one that rides out an outage.
constexpr Duration longest_poll = 50ms;
constexpr Duration longest_retry = 200ms;

}  // namespace

Acquisition::Acquisition(Engine& engine, ClaimPtr claim, Line& line)
    : engine_{engine},
      claim_{std::move(claim)},
      line_{&line},
      timer_{Timer::calling<&Acquisition::on_timer>(engine.runtime(), this)},
      stake_{std::make_shared<Stake>(engine, claim_)} {}

bool Acquisition::queues() const {
    return claim_->options.wait == Wait::queue || claim_->kind->always_queues;
}

bool Acquisition::listens_on(const std::string& channel) const {
    // Before its first refusal it has no channel yet, and any may be its own.
    return claim_->options.wait == Wait::queue &&
           (channel_.empty() || channel == channel_ ||
            (claim_->rule_is_channel && channel == claim_->rule));
}

bool Acquisition::can_ride_with(const Acquisition& other) const {
    return phase_ == Phase::idling && claim_->kind == other.claim_->kind &&
           claim_->rule == other.claim_->rule && claim_->options.fair == other.claim_->options.fair;
}

void Acquisition::wake() {
    if (phase_ == Phase::attempting) woken_ = true;
    // Waiters that chase seats on which the servers disagree would wake each other without end.
    const bool chasing = repeat_ && setbacks_ > 1;
    if (phase_ == Phase::idling || (phase_ == Phase::pausing && !chasing)) attempt();
}

// One command refreshes the places of all the client's later waiters for the name.
void Acquisition::on_timer() {
    std::vector<std::string_view> riders;
    if (has_place_ && hearing_) {
        for (Acquisition* rider : line_->riders_for(*this)) {
            riders.push_back(rider->waiter_);
            riders_.push_back(rider->weak_from_this());
        }
    }
    attempt(std::move(riders));
}

Order Acquisition::order() const {
    if (claim_->options.fair) return Order::fair;
    if (!asked_for_place_) return Order::overtake;
    // Servers of a quorum disagree on who is first, and a waiter that polls would be late for its
    // turn. Their places only get them woken, and hold back newcomers and readers.
    const bool ordered = engine_.deployment().has_one_order() && hearing_;
    return has_place_ && !ordered ? Order::any : Order::queue;
}

void Acquisition::attempt(std::vector<std::string_view> riders) {
    Deployment& deployment = engine_.deployment();
    phase_ = Phase::attempting;
    woken_ = false;
    timer_.cancel();

    const Kind::Seats seats = claim_->kind->seats;
    if (!seat_ && (seats == Kind::Seats::always ||
                   (seats == Kind::Seats::among_servers && !deployment.has_one_order()))) {
        seat_ = static_cast<std::int64_t>(engine_.runtime().random_below(claim_->seats));
    }
    stake_->rename(line_->pooled(), seat_);
    // One that may have a place goes on naming it, so that a grant removes it.
    asked_for_place_ = !waiter_.empty() || (queues() && line_->will_wait());
    if (asked_for_place_) {
        if (waiter_.empty()) waiter_ = engine_.add_waiter(*this);
        riders.insert(riders.begin(), waiter_);
    } else {
        riders.clear();
    }

    const auto round =
        std::make_shared<Round>(deployment, claim_->slot, judge_grant,
                                [self = shared_from_this()](Result result, const Round& r) {
                                    self->on_verdict(result, r);
                                });
    const RequestPtr request = stake_->calls().acquire(line_->wants_tokens(), order(), riders);
    for (std::size_t server = 0; server < deployment.size(); ++server) {
        stake_->put(server, request, round);
    }
}

void Acquisition::on_verdict(Result result, const Round& round) {
    if (phase_ == Phase::ended) return;
    const Votes& votes = round.votes();
    round_trip_ = engine_.runtime().now() - round.started();

    std::optional<Failure> refusal = engine_.deployment().misconfiguration();
    for (const Vote& vote : votes) {
        // Each attempt on a quorum has a fresh owner. This works even where INFO is denied.
        if (vote.repeated && votes.size() > 1) {
            refusal = Failure{Errc::misconfigured,
                              "two URLs of the quorum lead to one server; list each once"};
        }
    }
    if (refusal) return fail(votes, refusal);
    if (result == Result::no) return fail(votes, std::nullopt);
    if (result == Result::unknown) return fail(votes, explain(votes));
    if (!is_unanimous(votes)) return confirm_grant(round);
    win(round.started(), choose_token(votes), stored_token(votes));
}

void Acquisition::confirm_grant(const Round& first) {
    // A server that did not grant may have given the waiter a place instead.
    if (asked_for_place_) stake_->note_place(waiter_);
    const std::uint64_t token = choose_token(first.votes());
    const auto round =
        std::make_shared<Round>(engine_.deployment(), claim_->slot, judge_confirmation,
                                [self = shared_from_this(), this, sent = first.started(), token](
                                    Result result, const Round& second) {
                                    if (phase_ == Phase::ended) return;
                                    if (result == Result::yes)
                                        return win(sent, token, stored_token(second.votes()));
                                    Failure why = explain(second.votes());
                                    why.retry_at_once = true;
                                    fail(second.votes(), std::move(why));
                                });
    const RequestPtr request = stake_->calls().fence(token, line_->wants_tokens());
    for (std::size_t server = 0; server < first.votes().size(); ++server) {
        const Vote& grant = first.votes()[server];
        grant.say == Say::yes && !grant.young ? round->ask(server, request)
                                              : round->record(server, failed({}));
    }
}

void Acquisition::win(Time sent, std::uint64_t token, std::uint64_t last_token) {
    if (engine_.runtime().now() >= valid_until(sent, claim_->options.lease)) {
        return fail({Vote{Say::yes}},
                    Failure{Errc::unavailable,
                            "Redis at " + engine_.deployment().route(0).location().label() +
                                " granted the lock only after its lease of " +
                                describe(claim_->options.lease) + " was over; use a longer lease"});
    }
    Line& line = *line_;
    end();
    line.on_granted({std::move(stake_), sent, token, last_token});
}

void Acquisition::fail(const Votes& votes, std::optional<Failure> failure) {
    bool partial = false;
    Duration changes_in = Duration::max();
    for (const Vote& vote : votes) {
        partial = partial || vote.say == Say::yes || vote.failure.effect == Effect::applied;
        changes_in = std::min(changes_in, vote.changes_in.value_or(Duration::max()));
    }
    const std::optional<std::int64_t> offer = failure ? std::nullopt : offered_seat(votes);
    if (offer) seat_ = offer;
    repeat_ = offer || (failure && failure->retry_at_once && !failure->fatal());
    const bool refreshed = asked_for_place_ && !failure && !offer;
    has_place_ = has_place_ || refreshed;
    for (const auto& entry : std::exchange(riders_, {})) {
        const auto rider = entry.lock();
        if (refreshed && rider && rider->phase_ == Phase::idling) {
            rider->timer_.set(engine_.runtime().now() + refresh_interval * 13 / 10);
        }
    }

    // With one server, an owner whose reply was lost asks again, and is told that it has the lock.
    if (votes.size() == 1 && !partial && !offer) return go_on(failure, false, changes_in);

    // Otherwise the owner is released and never asks again, or a late release could undo a retry.
    const auto spent = std::exchange(stake_, std::make_shared<Stake>(engine_, claim_));
    spent->withdraw(engine_.runtime().now() + claim_->options.lease,
                    [self = shared_from_this(), failure, partial, changes_in](ReleaseStatus) {
                        if (self->phase_ != Phase::ended) self->go_on(failure, partial, changes_in);
                    });
}

void Acquisition::go_on(const std::optional<Failure>& failure, bool partial, Duration changes_in) {
    if (repeat_ && ++repeats_ <= (setbacks_ == 0 ? most_repeats : 1)) return attempt();
    repeats_ = 0;
    const auto self = shared_from_this();
    line_->on_refused(failure);
    if (phase_ == Phase::ended) return;

    Runtime& runtime = engine_.runtime();
    partial = partial || repeat_;
    setbacks_ = failure || partial ? setbacks_ + 1 : 0;
    phase_ = Phase::pausing;
    const Duration pause = failure ? runtime.jitter(doubled(10ms, setbacks_, longest_retry))
                                   : pause_when_busy(partial, changes_in);
    timer_.set(runtime.now() + pause);
}

Duration Acquisition::pause_when_busy(bool partial, Duration changes_in) {
    Runtime& runtime = engine_.runtime();
    const LockOptions& options = claim_->options;
    const Duration limit = queues() ? refresh_interval : Duration::max();
    // Those who split a vote must not all come back together.
    const Duration scatter =
        partial ? runtime.jitter(doubled(4 * round_trip_ + 1ms, setbacks_, refresh_interval)) : 0s;
    ++refusals_;

    if (options.wait == Wait::retry) return std::min(options.retry_delay + scatter, limit);
    if (options.wait == Wait::backoff) {
        const Duration longest = std::max(options.retry_delay, options.max_retry_delay);
        return std::min(runtime.jitter(doubled(options.retry_delay, refusals_, longest)), limit);
    }

    if (channel_.empty()) channel_ = engine_.channel_for(*claim_);
    hearing_ = engine_.deployment().listen(claim_->slot, channel_);
    if (claim_->rule_is_channel) engine_.deployment().listen(claim_->slot, claim_->rule);
    if (partial) return scatter;
    if (woken_ || !asked_for_place_) return 0s;
    const Duration pause =
        hearing_ ? refresh_interval : runtime.jitter(doubled(2ms, refusals_, longest_poll));
    if (changes_in < pause) return changes_in + 1ms;
    if (!hearing_) return pause;
    phase_ = Phase::idling;
    // A little late, so that the refresh of an earlier waiter comes first and stands in.
    return line_->has_earlier_waiter() ? pause * 11 / 10 : pause;
}

void Acquisition::abandon() {
    stake_->rename(false, seat_);  // After a withdrawal it has no owner yet.
    if (!waiter_.empty()) stake_->note_place(waiter_);
    end();
    stake_->release(false, engine_.runtime().now() + claim_->options.lease, nullptr);
}

void Acquisition::end() {
    phase_ = Phase::ended;
    timer_.cancel();
    if (!waiter_.empty()) engine_.remove_waiter(waiter_);
    if (claim_->rule_is_channel && !line_->has_other_waiters()) {
        engine_.deployment().forget(claim_->slot, claim_->rule);
    }
    line_ = nullptr;
}

}  // namespace redlock::detail
