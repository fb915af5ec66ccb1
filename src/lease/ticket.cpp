#include "lease/ticket.hpp"

#include "lease/engine.hpp"

namespace redlock::detail {

Ticket::Ticket(Engine& engine, const Specs& specs, Duration wait, bool punctual)
    : engine_{engine},
      specs_{specs},
      wait_{wait},
      punctual_{punctual},
      timer_{Timer::calling<&Ticket::on_deadline>(engine.runtime(), this)} {}

void Ticket::start() {
    engine_.add_ticket(*this);
    started_ = engine_.runtime().now();
    id_ = engine_.events().request(*specs_.front());
    lease_ = engine_.make_lease(specs_.front());
    const LockSpec& spec = *specs_.front();
    const bool may_be_early = spec.period > 0s && wait_ != Duration::max() && !spec.predecessor;
    // A punctual caller with a wait of its own must not be kept past it.
    early_ = may_be_early && (!punctual_ || wait_ <= 0s) && !engine_.closed();
    early_ ? await_imminent_period() : begin_wait();
}

void Ticket::await_imminent_period() {
    const auto on_clocks = [this, lease = lease_](Verdict::Result result, const Round& round) {
        if (lease->abandoned) return;
        if (result != Verdict::Result::yes) {
            const Failure why = explain(round.votes());
            return wait_ <= 0s && !why.retry_at_once && !why.fatal() ? end(false, why)
                                                                     : begin_wait();
        }
        const std::chrono::microseconds clock{stored_token(round.votes())};
        const Duration delay = wait_for_imminent_period(lease->spec->period, clock);
        if (delay <= 0s) return begin_wait();
        started_ += delay;  // Its wait comes on top.
        timer_.set(engine_.runtime().now() + delay);
    };
    Deployment& deployment = engine_.deployment();
    const LockSpec& spec = *specs_.front();
    const auto round =
        std::make_shared<Round>(deployment, spec.slot, judge_confirmation, on_clocks);
    const RequestPtr request = ScriptRequests{deployment, spec, {}}.clock();
    for (std::size_t server = 0; server < deployment.size(); ++server) round->ask(server, request);
}

void Ticket::begin_wait() {
    early_ = false;
    overdue_ = wait_ <= 0s;
    if (!overdue_ && wait_ != Duration::max()) timer_.set(started_ + wait_);
    next_name();
}

bool Ticket::gives_up_on_job(Duration done_for, Time now) {
    job_done_ = done_for > 0s;
    if (done_for == Duration::max()) return !awaits_forgetting();
    return job_done_ && wait_ != Duration::max() && wait_ - (now - started_) < done_for;
}

void Ticket::start_over() {
    engine_.release(*lease_, nullptr);
    lease_ = engine_.make_lease(specs_.front());
    next_name();
}

void Ticket::next_name() {
    if (engine_.closed()) return end(false, Engine::closing());
    if (lease_->holds.size() < specs_.size()) {
        return engine_.queue_for(specs_[lease_->holds.size()], overdue_).enter(*this);
    }
    specs_.size() == 1 ? end(true, std::nullopt) : store_token();
}

void Ticket::on_granted(Hold& hold) {
    hold.lend_to(*lease_);
    if (specs_.size() == 1 || lease_->held(engine_.runtime().now())) return next_name();
    // An earlier name was lost during the wait.
    overdue_ ? end(false, std::nullopt) : start_over();
}

// Each name's next holder must get a token above this lease's, which is the highest of its names'.
void Ticket::store_token() {
    const auto on_all = [this, lease = lease_](const std::optional<Failure>& failure) {
        if (lease->abandoned) return;
        if (!failure && lease->held(engine_.runtime().now())) return end(true, std::nullopt);
        overdue_ || (failure && failure->fatal()) ? end(false, failure) : start_over();
    };
    // Nothing else would give the earlier names of a fixed lease their whole time.
    const bool fixed = !renews_without_end(specs_.front()->options);
    const Hold::Confirmed on_stored = after_all(specs_.size() * (fixed ? 2 : 1), on_all);
    for (const auto& hold : lease_->holds) {
        hold->store_token(lease_->token, on_stored);
        if (fixed) hold->restart(on_stored);
    }
}

void Ticket::on_deadline() {
    if (early_) return begin_wait();
    if (queue_ != nullptr) return queue_->on_deadline(*this);
    overdue_ = true;
    if (punctual_) end(false, unanswered());
}

Failure Ticket::unanswered() const {
    return {Errc::unavailable, "Redis did not answer within the wait of " + describe(wait_)};
}

void Ticket::claim_turn() {
    if (queue_ != nullptr) queue_->on_turn_claimed(*this);
}

void Ticket::cancel(const Failure& why) {
    if (queue_ != nullptr) return queue_->dismiss(*this, why);
    if (Link<Engine>::linked()) end(false, why);
}

void Ticket::end(bool acquired, std::optional<Failure> failure) {
    timer_.cancel();
    lease_->id = id_;
    lease_->abandoned = !acquired;
    if (acquired) lease_->granted_at = engine_.runtime().now();
    if (!acquired) engine_.release(*lease_, nullptr);
    engine_.events().result(*specs_.front(), id_, acquired ? lease_.get() : nullptr, started_,
                            failure);
    Link<Engine>::unlink();
    LeasePtr lease = std::move(lease_);
    finish(acquired ? std::move(lease) : nullptr, std::move(failure));
}

void Ticket::abort() noexcept {
    timer_.cancel();
    queue_ = nullptr;
    Link<Engine>::unlink();
    Link<LocalQueue>::unlink();
    Link<Overdue>::unlink();
    if (const LeasePtr lease = std::move(lease_)) {
        for (const auto& hold : lease->holds) hold->stop();
    }
    engine_.events().result(*specs_.front(), id_, nullptr, started_, Failure::out_of_memory());
    finish(nullptr, Failure::out_of_memory());
}

}  // namespace redlock::detail
