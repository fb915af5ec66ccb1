#include "lease/ticket.hpp"

#include <cassert>

namespace redlock::detail {
namespace {

constexpr Duration long_wait_interval = 10s;

}  // namespace

Ticket::Ticket(EngineParts& engine, const Specs& wanted, Patience how_long,
               const Predecessors* predecessors)
    : Caller{wanted, how_long}, engine_{engine} {
    if (predecessors == nullptr || predecessors->empty()) return;
    takeover_ = std::make_unique<Takeover>(session_, engine.holds, *this, *predecessors);
}

void Ticket::start() {
    assert(state_ == State::unstarted);
    engine_.tickets.push_back(*this);
    state_ = State::early;
    patience.started = session_.now();
    id_ = engine_.holds.events().request(*specs.front());
    gathered = engine_.holds.make_lease(specs.front());
    if (session_.closed) return end(false, client_closed());
    // Those who stand by for a job or an election are meant to wait.
    if (id_ != 0 && !specs.front()->is_job() && !specs.front()->election)
        long_wait_.set(patience.started + long_wait_interval);
    const bool timed = patience.wait != Duration::max();
    const bool may_be_kept = !patience.ends_at_deadline || patience.wait <= 0s;
    specs.front()->settings->period > 0s && timed&& may_be_kept && !takeover_
        ? await_imminent_period()
        : begin_wait();
}

void Ticket::await_imminent_period() {
    const auto on_clocks = [this, lease = gathered](Verdict::Result result, const Round& round) {
        if (lease->undelivered) return;
        if (result != Verdict::Result::yes) {
            const Failure why = explain(round.votes());
            return patience.wait <= 0s && !why.retry_at_once && !why.fatal() ? end(false, why)
                                                                             : begin_wait();
        }
        const std::chrono::microseconds clock{stored_token(round.votes())};
        const Duration delay = wait_for_imminent_period(lease->spec->settings->period, clock);
        patience.started += delay;  // Its wait comes on top.
        timer_.set(session_.now() + delay);
    };
    Deployment& deployment = session_.deployment;
    const LockSpec& spec = *specs.front();
    const auto round =
        std::make_shared<Round>(deployment, spec.slot, judge_confirmation, on_clocks);
    const RequestPtr request = session_.requests(spec).clock();
    for (std::size_t server = 0; server < deployment.size(); ++server) round->ask(server, request);
}

void Ticket::begin_wait() {
    state_ = State::gathering;
    patience.overdue = patience.wait <= 0s;
    if (!patience.overdue && patience.wait != Duration::max())
        timer_.set(patience.started + patience.wait);
    session_.runtime().mark(*this);
}

void Ticket::settle() {
    if (state_ != State::gathering) return;
    std::optional<Failure> failure;
    const Source::Progress progress = source().advance(failure);
    if (progress == Source::Progress::pending) return;
    if (progress == Source::Progress::refused) return end(false, std::move(failure));
    if (specs.size() > 1 && !gathered->held(session_.now())) return start_over({});
    if (specs.size() > 1 && needs_storing()) return store_token();
    for (const auto& hold : gathered->holds) {
        if (specs.size() > 1) hold->raise_last_token(gathered->token);
    }
    end(true, std::nullopt);
}

// Each name's next holder must get a token above this lease's, which is the highest of its names'.
// That is so already if each server has one counter for all names, and has granted them all. One
// that refused a name may have given that name's next holder a lower value.
bool Ticket::needs_storing() const {
    Deployment& deployment = session_.deployment;
    bool one_counter = !deployment.enforces_slots();
    for (std::size_t server = 0; one_counter && server < deployment.size(); ++server) {
        const Gate* const gate = deployment.gate(server, specs.front()->slot);
        one_counter = gate != nullptr && !gate->hides_servers();
    }
    for (const auto& hold : gathered->holds) {
        one_counter = one_counter && hold->record()->is_on_every_server();
    }
    const bool whole_time =
        renews_without_end(specs.front()->options) || (!takeover_ && gathering_.never_waited());
    return !one_counter || !whole_time;
}

void Ticket::store_token() {
    state_ = State::storing;
    const auto on_all = [this, lease = gathered](const std::optional<Failure>& failure) {
        if (lease->undelivered) return;
        !failure && lease->held(session_.now()) ? end(true, std::nullopt) : start_over(failure);
    };
    // Nothing else would give the earlier names of a fixed lease their whole time.
    const bool fixed = !renews_without_end(specs.front()->options);
    const Hold::Confirmed on_stored = after_all(specs.size() * (fixed ? 2 : 1), on_all);
    for (const auto& hold : gathered->holds) {
        hold->store_token(gathered->token, on_stored);
        if (fixed) hold->restart(on_stored);
    }
}

void Ticket::start_over(std::optional<Failure> why) {
    if (patience.overdue || (why && why->fatal())) return end(false, std::move(why));
    source().stop();
    engine_.holds.release(*gathered, nullptr);
    gathered = engine_.holds.make_lease(specs.front());
    state_ = State::gathering;
    session_.runtime().mark(*this);
}

void Ticket::on_timer() {
    if (state_ == State::early) return begin_wait();
    patience.overdue = true;
    if (state_ == State::storing && patience.ends_at_deadline) return end(false, unanswered());
    source().on_deadline();
    session_.runtime().mark(*this);
}

void Ticket::report_long_wait() {
    long_wait_.set(session_.now() + long_wait_interval);
    engine_.holds.events().long_wait(*specs.front(), id_, patience.started);
}

void Ticket::cancel(const Failure& why) {
    if (state_ != State::unstarted && state_ != State::finished) end(false, why);
}

void Ticket::end(bool acquired, std::optional<Failure> failure) {
    assert(state_ != State::finished);
    timer_.cancel();
    long_wait_.cancel();
    gathered->id = id_;
    gathered->undelivered = !acquired;
    if (acquired) gathered->granted_at = session_.now();
    if (acquired) engine_.holds.tokens().on_grant(*gathered);
    if (!acquired) source().stop();
    if (!acquired) engine_.holds.release(*gathered, nullptr);
    engine_.holds.events().result(*specs.front(), id_, acquired ? gathered.get() : nullptr,
                                  patience.started, failure);
    state_ = State::finished;
    Link<Ticket>::unlink();
    Link<Settling>::unlink();
    LeasePtr lease = std::move(gathered);
    finish(acquired ? std::move(lease) : nullptr, std::move(failure));
}

void Ticket::release_all() {
    if (!gathered) return;
    gathered->undelivered = true;
    for (const auto& hold : gathered->holds) hold->release(nullptr);
    takeover_ ? takeover_->stop() : gathering_.release_tries();
}

void Ticket::abort() noexcept {
    state_ = State::finished;
    timer_.cancel();
    long_wait_.cancel();
    gathering_.forget();
    takeover_.reset();
    if (const LeasePtr lease = std::move(gathered)) {
        for (const auto& hold : lease->holds) hold->stop();
    }
    Link<Ticket>::unlink();
    Link<Settling>::unlink();
    engine_.holds.events().result(*specs.front(), id_, nullptr, patience.started,
                                  Failure::out_of_memory());
    finish(nullptr, Failure::out_of_memory());
}

}  // namespace redlock::detail
