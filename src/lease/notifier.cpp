#include "lease/notifier.hpp"

namespace redlock::detail {

void Notifier::report(Event event) {
    if (!observed()) return;
    post([self = shared_from_this(), news = std::move(event)] { self->deliver(news); });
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
