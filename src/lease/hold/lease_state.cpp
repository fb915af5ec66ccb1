#include "lease/hold/lease_state.hpp"

#include <algorithm>

#include "io/os.hpp"
#include "lease/hold/hold.hpp"

namespace redlock::detail {
namespace {

/// The loss callback that this thread is in, if any.
thread_local const LeaseState* in_callback_of = nullptr;
thread_local bool in_callback_at_once = false;

}  // namespace

struct LeaseState::LossCallback final : Job {
    LossCallback(Callback<> user_callback, Delivery how, std::optional<std::weak_ptr<void>> need)
        : call{std::move(user_callback)}, delivery{how}, needed_by{std::move(need)} {}

    void run() noexcept override {
        LeaseCommons& commons = *lease->commons_;
        std::unique_lock lock{commons.mutex};
        if (delivery == Delivery::in_turn) {
            if (lease->silenced_) return;
            ++lease->callbacks_running_;
        }
        lock.unlock();
        lease->loss_known = true;
        in_callback_of = lease.get();
        in_callback_at_once = delivery == Delivery::at_once;
        commons.notifier->guard(lease->spec->name(), call);
        in_callback_of = nullptr;
        lock.lock();
        --lease->callbacks_running_;
        commons.callback_ended.notify_all();
    }

    LeasePtr lease;  // Set when it is posted.
    const Callback<> call;
    const Delivery delivery;
    const std::optional<std::weak_ptr<void>> needed_by;
};

LeaseState::LeaseState(SpecPtr first, std::shared_ptr<LeaseCommons> commons)
    : spec{std::move(first)}, commons_{std::move(commons)} {}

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

bool LeaseState::lose() noexcept {
    end();
    const std::lock_guard lock{commons_->mutex};
    if (std::exchange(lost_, true)) return false;
    post_callbacks();
    return true;
}

void LeaseState::on_lost(Callback<> callback, Delivery delivery,
                         std::optional<std::weak_ptr<void>> needed_by) {
    commons_->notifier->prepare(delivery);
    const auto job =
        std::make_shared<LossCallback>(std::move(callback), delivery, std::move(needed_by));
    std::vector<std::shared_ptr<LossCallback>> unneeded;  // Destroyed after unlocking.
    const std::lock_guard lock{commons_->mutex};
    if (silenced_) return;
    if (callbacks_.size() == callbacks_.capacity()) {
        const auto end = std::stable_partition(
            callbacks_.begin(), callbacks_.end(),
            [](const auto& each) { return !each->needed_by || !each->needed_by->expired(); });
        unneeded.assign(end, callbacks_.end());
        callbacks_.erase(end, callbacks_.end());
        callbacks_.reserve(2 * callbacks_.size());
    }
    callbacks_.push_back(job);
    if (lost_) post_callbacks();
}

void LeaseState::post_callbacks() noexcept {
    for (auto& callback : callbacks_) {
        callback->lease = shared_from_this();
        const Delivery delivery = callback->delivery;
        // It counts as started now, or a release by another callback could cancel it by chance.
        if (delivery == Delivery::at_once) ++callbacks_running_;
        commons_->notifier->post(std::move(callback), delivery);
    }
    callbacks_.clear();
}

void LeaseState::silence(bool wait) {
    std::vector<std::shared_ptr<LossCallback>> unused;  // User code, so destroyed after unlocking.
    std::unique_lock lock{commons_->mutex};
    silenced_ = true;
    unused.swap(callbacks_);
    // Two callbacks that both release must not wait for each other.
    const std::uint32_t own = in_callback_of == this ? 1 : 0;
    if (!wait || callbacks_running_ == own || (own == 1 && in_callback_at_once)) return;
    const Uninterruptible whole;
    commons_->callback_ended.wait(lock, [&] { return callbacks_running_ == own; });
}

bool LeaseState::set_level(std::uint32_t level) noexcept {
    level_.store(level);
    return !level_changed_.load() && !level_changed_.exchange(true);
}

std::uint32_t LeaseState::take_level() noexcept {
    level_changed_.store(false);
    return level_.load();
}

}  // namespace redlock::detail
