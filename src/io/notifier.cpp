#include "io/notifier.hpp"

#include "io/reactor.hpp"

namespace redlock::detail {
namespace {

constexpr std::size_t most_pending_events = 100'000;

bool can_drop(const Event& event, bool overloaded) {
    switch (event.type) {
        case EventType::acquired:
        case EventType::busy:
        case EventType::failed:
        case EventType::released: return event.id == 0;
        case EventType::still_waiting:
        case EventType::renewed:
        case EventType::renewal_failed:
        case EventType::not_holder: return overloaded;
        default: return false;
    }
}

}  // namespace

void Notifier::post(JobPtr job, Delivery delivery) const noexcept {
    if (delivery == Delivery::in_turn) return post_(std::move(job));
    JobQueue* const here = delivery == without_a_switch ? Reactor::jobs_of_this_thread() : nullptr;
    here != nullptr ? here->push(std::move(job)) : thread_pool_.post(std::move(job));
}

bool Notifier::admits_request() {
    if (!observed()) return false;
    const std::lock_guard lock{events_mutex_};
    if (events_.size() < most_pending_events) return true;
    if (!std::exchange(warned_, true)) {
        Event& warning = events_.emplace_back();
        warning.time = std::chrono::system_clock::now();
        warning.message =
            "the observer is 100,000 events behind, so some are dropped; make it quicker";
    }
    return false;
}

void Notifier::report(Event event) {
    if (!observed()) {
        if (event.type == EventType::warning) complain(event.type, event.message);
        return;
    }
    event.time = std::chrono::system_clock::now();
    std::unique_lock lock{events_mutex_};
    if (can_drop(event, events_.size() >= most_pending_events)) return;
    events_.push_back(std::move(event));
    if (std::exchange(delivering_, true)) return;
    lock.unlock();
    post(shared_from_this());
}

void Notifier::run() noexcept {
    std::unique_lock lock{events_mutex_};
    const Event event = std::move(events_.front());
    events_.pop_front();
    lock.unlock();
    try {
        observer_(event);
    } catch (...) {
        // There is nobody left to tell.
    }
    lock.lock();
    delivering_ = !events_.empty();
    warned_ = warned_ && delivering_;
    if (!delivering_) return;
    lock.unlock();
    post(shared_from_this());
}

void Notifier::report_throw(std::string_view lock_name, const char* what) noexcept {
    try {
        Event event{EventType::callback_threw, std::string{lock_name}};
        event.message = what;
        report(std::move(event));
    } catch (const std::bad_alloc&) {
        // The event is dropped.
    }
}

}  // namespace redlock::detail
