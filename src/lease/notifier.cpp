#include "lease/notifier.hpp"

namespace redlock::detail {
namespace {

constexpr std::size_t most_pending_events = 100'000;

bool can_drop(const Event& event, bool overloaded) {
    switch (event.type) {
        case EventType::acquired:
        case EventType::busy:
        case EventType::failed:
        case EventType::released: return event.id == 0;
        case EventType::renewed:
        case EventType::renewal_failed:
        case EventType::not_holder: return overloaded;
        default: return false;
    }
}

}  // namespace

bool Notifier::admits_request() {
    if (!observed()) return false;
    const std::lock_guard lock{events_mutex_};
    if (events_.size() < most_pending_events) return true;
    if (!std::exchange(warned_, true)) {
        events_.emplace_back().message =
            "the observer is 100,000 events behind, so some are dropped; make it quicker";
    }
    return false;
}

void Notifier::report(Event event) {
    if (!observed()) return;
    std::unique_lock lock{events_mutex_};
    if (can_drop(event, events_.size() >= most_pending_events)) return;
    events_.push_back(std::move(event));
    if (std::exchange(delivering_, true)) return;
    lock.unlock();
    post([self = shared_from_this()] { self->deliver_next(); });
}

void Notifier::deliver_next() {
    std::unique_lock lock{events_mutex_};
    const Event event = std::move(events_.front());
    events_.pop_front();
    lock.unlock();
    deliver(event);
    lock.lock();
    delivering_ = !events_.empty();
    warned_ = warned_ && delivering_;
    if (!delivering_) return;
    lock.unlock();
    post([self = shared_from_this()] { self->deliver_next(); });
}

void Notifier::deliver(const Event& event) const noexcept {
    try {
        if (observed()) observer_(event);
    } catch (...) {
        // There is nobody left to tell.
    }
}

void Notifier::guard(std::string_view lock_name, const Function<>& callback) const noexcept {
    Event event{EventType::callback_threw};
    try {
        return callback();
    } catch (const std::exception& error) {
        event.message = error.what();
    } catch (...) {
        event.message = "an exception that is no std::exception";
    }
    event.name = lock_name;
    deliver(event);
}

}  // namespace redlock::detail
