#include "lease/acquire/takeover.hpp"

#include <algorithm>

#include "lease/acquire/attempt.hpp"

namespace redlock::detail {
namespace {

/// Rivals can split a predecessor's servers among them, so that none wins. They give their shares
/// back and try again, but only so often: a rival may have won after all.
constexpr unsigned most_contests = 6;

/// A successor must know of every share that it got, in order to give it back.
Verdict judge_succession(const Votes& votes) {
    Verdict verdict = judge_grant(votes);
    const bool open = std::any_of(votes.begin(), votes.end(),
                                  [](const Vote& vote) { return vote.say == Vote::Say::pending; });
    if (verdict.result == Verdict::Result::no && open) verdict.wait = Verdict::Wait::patiently;
    return verdict;
}

}  // namespace

/// Asks for one name until it is granted or refused. It marks the caller then, and in an outage.
class Takeover::Name : public std::enable_shared_from_this<Name> {
public:
    enum class State { asking, granted, refused, stopped };

    Name(Session& session, const SpecPtr& spec, Predecessor from, Caller& caller)
        : record{std::make_shared<OwnerRecord>(session, spec)},
          session_{session},
          from_{std::move(from)},
          caller_{caller} {
        if (!from_.seat) from_.seat = first_seat(session, *spec);
    }

    void ask() {
        record->rename(false, from_.seat);
        if (from_.takes_back) record->give_back_to(from_.owner, *from_.takes_back);
        const Duration lease = record->spec()->options.lease;
        attempt(record,
                {record->requests().succeed(record->id(), from_.owner, lease),
                 judge_succession,
                 false,
                 {},
                 !from_.takes_back},
                [self = shared_from_this()](Answer got) { self->on_answer(std::move(got)); });
    }
    void stop() {
        state = State::stopped;
        timer_.cancel();
    }

    State state = State::asking;
    std::shared_ptr<OwnerRecord> record;
    std::optional<Grant> grant;
    std::optional<Failure> outage;  // The latest attempt's.
    Time outage_since = never;

private:
    void on_answer(Answer answer) {
        if (state != State::asking) return;
        grant = std::move(answer.grant);
        if (grant) return tell(State::granted);
        note_refusal(last_, answer);
        if (!answer.failure) {
            last_.unsettled = from_.takes_back && last_.split && last_.refusals < most_contests;
            // Or a loser would keep a part of the old hold alive beside the winner.
            if (!last_.unsettled) record->keep_from_earlier_owner();
        }
        // To release what a failed downgrade got would let a writer in.
        const bool keeps_owner =
            (answer.failure && !from_.takes_back) || (answer.votes.size() == 1 && !last_.split);
        const auto then = [self = shared_from_this(), why = answer.failure] { self->go_on(why); };
        keeps_owner ? then() : replace_owner(record, then);
    }

    void go_on(const std::optional<Failure>& failure) {
        if (state != State::asking) return;
        const Next next = next_after(last_, false);
        if (next == Next::ask) return ask();
        outage = next == Next::report ? failure : std::nullopt;
        outage_since =
            outage && !outage->is_grace() ? std::min(outage_since, session_.now()) : never;
        if (next == Next::report) tell(failure ? State::asking : State::refused);
        LockOptions quickly;
        quickly.wait = Wait::retry;
        quickly.retry_delay = 1ms;
        if (state == State::asking)
            timer_.set(end_of(pause_after(last_, quickly), session_.runtime()));
    }

    void tell(State next) {
        state = next;
        session_.runtime().mark(caller_);
    }

    Session& session_;
    Predecessor from_;
    Caller& caller_;  // Not to be touched once stopped.
    Timer timer_{Timer::calling<&Name::ask>(session_.runtime(), this)};
    Refusal last_;
};

Takeover::~Takeover() {
    for (const auto& name : names_) name->stop();
}

Source::Progress Takeover::advance(std::optional<Failure>& failure) {
    LeaseState& lease = *caller_.gathered;
    lease.set_level(1);  // A job's run has begun already.
    for (; !names_.empty() && names_.back()->state == Name::State::granted; names_.pop_back()) {
        holds_.add(*names_.back()->grant)->lend_to(lease);
    }
    const std::size_t held = lease.holds.size();
    if (held == predecessors_.size()) return Progress::complete;
    if (names_.empty()) {
        for (std::size_t i = held == 0 ? 1 : predecessors_.size(); i-- > held;) {
            names_.push_back(
                std::make_shared<Name>(session_, caller_.specs[i], predecessors_[i], caller_));
            names_.back()->ask();
        }
    }

    const Name& next = *names_.back();
    const Patience& patience = caller_.patience;
    if (next.state == Name::State::refused) {
        // Nobody can have all of the names now, so the others are released for good.
        for (const auto& hold : lease.holds) hold->record()->keep_from_earlier_owner();
        for (const auto& name : names_) name->record->keep_from_earlier_owner();
        if (!predecessors_[held].takes_back)
            failure = {Errc::lost, "it was lost before its downgrade; stop the work"};
    } else if (next.outage && gives_up(patience, *next.outage, next.outage_since,
                                       session_.options().outage_timeout, session_.now())) {
        failure = next.outage;
    } else if (patience.overdue && patience.ends_at_deadline && patience.wait > 0s) {
        failure = caller_.unanswered();
    } else {
        return Progress::pending;
    }
    return Progress::refused;
}

void Takeover::stop() {
    for (const auto& name : std::exchange(names_, {})) {
        name->stop();
        name->record->release(false, session_.now() + name->record->spec()->options.lease, nullptr);
    }
}

}  // namespace redlock::detail
