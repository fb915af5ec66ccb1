#include "lease/share/passing.hpp"

#include <cassert>

namespace redlock::detail {
namespace {

/// How long callers wait for a holder of their own client without asking Redis. Then they take a
/// place there, and so notice a forced release too.
constexpr Duration local_patience = 250ms;

}  // namespace

Passing::Passing(Session& session, const LockSpec& spec, Settling& queue, bool pool)
    : session_{session}, keeper_{queue} {
    if (pool && spec.pool) pooled_ = std::make_unique<PooledName>(session, spec, queue);
}

Passing::~Passing() {
    if (hold_) hold_->set_keeper(nullptr);
}

// After that, a queue would do nothing for a long hold but take up memory.
Time Passing::needed_until() const {
    if (releases_ > 0 || (hold_ && pooled_)) return never;
    return hold_ ? quiet_until_ : pooled_ ? pooled_->paused_until() : Time{};
}

void Passing::keep(std::shared_ptr<Hold> hold, Duration turn, bool may_pool, LeaseState& lease,
                   Time now) {
    if (hold_) let_go(State::open);
    hold_ = std::move(hold);
    hold_->set_keeper(&keeper_);
    granted_at_ = now;
    turn_ends_ = now + turn;
    if (may_pool && will_pool()) pooled_->keep(*hold_);
    lend(lease, now);
}

Time Passing::kept_until(const Demand& demand) const {
    if (demand.asking || !hold_->reusable() || session_.closed) return Time{};
    return keep_until({hold_->deadline(), hold_->spec().options.lease,
                       demand.any && hold_->tokens_left() > 0, turn_ends_,
                       in_pool() ? std::optional{pooled_->kept_until()} : std::nullopt});
}

bool Passing::can_lend(const Demand& demand, Time now) const {
    return state_ == State::idle && hold_->active() && hold_->tokens_left() > 0 &&
           now < kept_until(demand);
}

void Passing::lend(LeaseState& lease, Time now) {
    hold_->lend_to(lease);
    state_ = State::lent;
    quiet_until_ = now + local_patience;
    if (in_pool()) pooled_->touch();
}

Time Passing::follow(const Demand& demand, Time now) {
    assert((hold_ != nullptr) == (state_ == State::lent || state_ == State::idle));
    if (hold_ && !hold_->active()) let_go(State::open);
    if (!hold_ || hold_->state() == Hold::State::lent) return never;
    if (hold_->state() == Hold::State::returned) {
        hot_ = demand.any;
        if (in_pool()) pooled_->on_idle(now);
        if (now < kept_until(demand)) {
            state_ = State::idle;
            hold_->keep_idle();
        }
    }
    const Time next_look = state_ == State::idle && in_pool() ? pooled_->tend(now) : never;
    const Time until = kept_until(demand);
    if (now < until) return std::min(next_look, until);
    release(demand, now);
    return never;
}

void Passing::release(const Demand& demand, Time now) {
    OwnerRecord::Released done = std::exchange(keeper_.on_return, nullptr);
    if (!demand.will_wait) return let_go(State::open)->release(std::move(done));
    ++releases_;
    let_go(State::releasing)
        ->release([this, turn = now - granted_at_, tell = std::move(done)](ReleaseStatus status) {
            session_.runtime().mark(keeper_.owner);
            if (--releases_ == 0 && state_ == State::releasing) {
                state_ = State::open;
                quiet_until_ = session_.now() + rest_after(turn);
            }
            if (tell) tell(status);
        });
}

std::shared_ptr<Hold> Passing::let_go(State next) {
    if (pooled_) pooled_->on_hold_ended();
    state_ = next;
    quiet_until_ = Time{};
    hold_->set_keeper(nullptr);
    return std::exchange(hold_, nullptr);
}

void Passing::leave_pool() {
    if (pooled_) pooled_->leave(PooledName::pause_when_wanted);
}

void Passing::clear() {
    if (hold_ && hold_->active() && hold_->user() == nullptr) hold_->release(nullptr);
}

}  // namespace redlock::detail
