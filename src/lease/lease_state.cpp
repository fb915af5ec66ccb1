#include "lease/lease_state.hpp"

#include "lease/hold.hpp"

namespace redlock::detail {

LeaseState::LeaseState(ClaimPtr first, std::shared_ptr<Notifier> notifier)
    : claim{std::move(first)}, notifier_{std::move(notifier)} {}

bool LeaseState::held(Time now) noexcept {
    Time deadline = deadline_.load();
    while (now >= deadline) {
        if (deadline_.compare_exchange_weak(deadline, Time::min())) return false;
    }
    return true;
}

bool LeaseState::follow_holds() {
    Time earliest = never;
    for (const auto& hold : holds) earliest = std::min(earliest, hold->deadline());
    Time before = deadline_.load();
    return before != Time::min() && deadline_.compare_exchange_strong(before, earliest);
}

bool LeaseState::lose() {
    end();
    const std::lock_guard lock{notifier_->mutex_};
    if (std::exchange(lost_, true)) return false;
    callbacks_.reverse();
    for (Function<>& callback : callbacks_) queue(std::move(callback));
    callbacks_.clear();
    return true;
}

void LeaseState::on_lost(Function<> callback) {
    const std::lock_guard lock{notifier_->mutex_};
    if (silenced_) return;
    lost_ ? queue(std::move(callback)) : callbacks_.push_front(std::move(callback));
}

void LeaseState::queue(Function<> callback) {
    notifier_->post([self = shared_from_this(), call = std::move(callback)] { self->run(call); });
}

void LeaseState::run(const Function<>& callback) {
    std::unique_lock lock{notifier_->mutex_};
    if (silenced_) return;
    notifier_->running_lease_ = this;
    notifier_->running_thread_ = std::this_thread::get_id();
    lock.unlock();
    notifier_->guard(claim->name(), callback);
    lock.lock();
    notifier_->running_lease_ = nullptr;
    notifier_->callback_ended_.notify_all();
}

void LeaseState::silence() {
    std::forward_list<Function<>> unused;  // User code, so destroyed after unlocking.
    std::unique_lock lock{notifier_->mutex_};
    silenced_ = true;
    unused.swap(callbacks_);
    notifier_->callback_ended_.wait(lock, [this] {
        return notifier_->running_lease_ != this ||
               notifier_->running_thread_ == std::this_thread::get_id();
    });
}

bool LeaseState::set_depth(std::uint32_t depth) noexcept {
    depth_.store(depth);
    return !depth_changed_.load() && !depth_changed_.exchange(true);
}

std::uint32_t LeaseState::take_depth() noexcept {
    depth_changed_.store(false);
    return depth_.load();
}

}  // namespace redlock::detail
