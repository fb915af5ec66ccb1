#include "lease/ticket.hpp"

#include "lease/engine.hpp"
#include "lease/line.hpp"

namespace redlock::detail {

Ticket::Ticket(Engine& engine, const Claims& claims, Duration wait)
    : engine_{engine},
      claims_{claims},
      wait_{wait},
      timer_{Timer::calling<&Ticket::on_deadline>(engine.runtime(), this)} {}

void Ticket::start() {
    started_ = engine_.runtime().now();
    id_ = engine_.report_request(*claims_.front());
    overdue_ = wait_ <= 0s;
    if (!overdue_ && wait_ != Duration::max()) timer_.set(started_ + wait_);
    start_over();
}

void Ticket::start_over() {
    if (lease_) engine_.release(*lease_, nullptr);
    lease_ = engine_.make_lease(claims_.front());
    next_claim();
}

void Ticket::next_claim() {
    if (engine_.closed()) return end(false, Engine::closing());
    if (lease_->holds.size() < claims_.size()) {
        return engine_.line_for(claims_[lease_->holds.size()], overdue_).enter(*this);
    }
    claims_.size() == 1 ? end(true, std::nullopt) : store_token();
}

void Ticket::on_granted(Hold& hold) {
    hold.lend_to(*lease_);
    if (claims_.size() == 1 || lease_->held(engine_.runtime().now())) return next_claim();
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
    const bool fixed = !renews_without_end(claims_.front()->options);
    const Hold::Confirmed on_stored = after_all(claims_.size() * (fixed ? 2 : 1), on_all);
    for (const auto& hold : lease_->holds) {
        hold->store_token(lease_->token, on_stored);
        if (fixed) hold->restart(on_stored);
    }
}

void Ticket::on_deadline() {
    if (line_ != nullptr) return line_->on_deadline(*this);
    overdue_ = true;
}

void Ticket::claim_turn() {
    if (line_ != nullptr) line_->on_claim(*this);
}

void Ticket::cancel(const Failure& why) {
    if (line_ != nullptr) return line_->dismiss(*this, why);
    if (lease_) end(false, why);
}

void Ticket::end(bool acquired, std::optional<Failure> failure) {
    timer_.cancel();
    LeasePtr lease = std::move(lease_);
    lease->id = id_;
    if (acquired) {
        lease->granted_at = engine_.runtime().now();
    } else {
        lease->abandoned = true;
        engine_.release(*lease, nullptr);
    }
    engine_.report_result(*lease, started_, failure);
    finish(acquired ? std::move(lease) : nullptr, std::move(failure));
}

}  // namespace redlock::detail
