#include "integration/suite/events.hpp"

#include <mutex>

#include "support/eventually.hpp"

namespace redlock::test {

struct Events::Log {
    std::mutex mutex;
    std::vector<Event> events;
};

Events::Events() : log_{std::make_shared<Log>()} {}

ClientOptions Events::watching(ClientOptions options) const {
    options.observer = [log = log_](const Event& event) {
        const std::lock_guard guard{log->mutex};
        log->events.push_back(event);
    };
    return options;
}

std::vector<Event> Events::about(const std::string& name) const {
    const std::lock_guard guard{log_->mutex};
    std::vector<Event> found;
    for (const auto& event : log_->events) {
        if (event.name == name) found.push_back(event);
    }
    return found;
}

std::size_t Events::count(EventType type, const std::string& name) const {
    std::size_t total = 0;
    for (const auto& event : about(name)) total += event.type == type ? 1 : 0;
    return total;
}

Event Events::await(EventType type, const std::string& name) const {
    wait_for("an event of type " + std::to_string(static_cast<int>(type)) + " about " + name,
             [&] { return count(type, name) > 0; });
    const auto events = about(name);
    auto event = events.begin();
    while (event->type != type) ++event;
    return *event;
}

std::vector<EventType> Events::until(EventType last, const std::string& name) const {
    await(last, name);
    std::vector<EventType> types;
    for (const auto& event : about(name)) types.push_back(event.type);
    return types;
}

}  // namespace redlock::test
