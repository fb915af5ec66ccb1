#include "lease/share/pool.hpp"

#include <cassert>

#include "lease/protocol/timing.hpp"

namespace redlock::detail {

void Pool::close() {
    open_ = false;
    while (!names_.empty()) names_.front().leave(0s);
}

PooledName::PooledName(Session& session, const LockSpec& spec, Settling& queue)
    : session_{session}, spec_{spec}, pool_{*spec.pool}, queue_{queue}, listener_{[this] {
          // The message of a forced release may have been missed.
          if (kept() && hold_->active()) hold_->check_by(listen_at_ = session_.now(), false);
          session_.runtime().mark(queue_);
      }} {}

bool PooledName::wanted() const { return pool_.open_ && session_.now() >= paused_until_; }

Time PooledName::kept_until() const {
    return std::min(kept_since_ + pool_.options.max_hold, idle_since_ + pool_.options.idle_timeout);
}

bool PooledName::listen() {
    return session_.switchboard.listen(listener_, spec_.slot, session_.channel_for(spec_));
}

void PooledName::keep(Hold& hold) {
    assert(state_ == State::unkept);
    if (pool_.size_ >= pool_.options.capacity) pool_.names_.front().leave(0s);
    ++pool_.size_;
    touch();
    state_ = State::kept;
    hold_ = &hold;
    kept_since_ = session_.now();
    listen_at_ = kept_since_ + refresh_interval;
    listen();
}

Time PooledName::tend(Time now) {
    hold_->reserve_tokens();
    if (now < listen_at_) return listen_at_;
    // A pool that cannot hear others ask keeps a name only briefly.
    if (!listen() && now >= kept_since_ + refresh_interval) leave(pause_when_wanted);
    return listen_at_ = now + refresh_interval;
}

// It pauses even without a hold, since another client's request can arrive before the grant.
void PooledName::leave(Duration pause) {
    unlist();
    paused_until_ = session_.now() + pause;
    session_.runtime().mark(queue_);
}

void PooledName::on_hold_ended() {
    const bool had_its_time = session_.now() >= kept_since_ + pool_.options.max_hold;
    if (kept()) leave(had_its_time ? pause_when_wanted : 0s);
}

void PooledName::unlist() {
    if (std::exchange(state_, State::unkept) == State::kept) --pool_.size_;
    unlink();
}

}  // namespace redlock::detail
