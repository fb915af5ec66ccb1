#pragma once

#include <memory>
#include <string>
#include <vector>

#include <redlock/options.hpp>

namespace redlock::test {

/// Keeps what an observer is told. Thread-safe; a client may outlive it.
class Events {
public:
    Events();

    /// The options, with this as their observer.
    ClientOptions watching(ClientOptions options) const;

    /// Those so far about this lock. Events about servers have the empty name.
    std::vector<Event> about(const std::string& name) const;
    std::size_t count(EventType type, const std::string& name) const;
    /// Waits for the first such event, and throws if none comes.
    Event await(EventType type, const std::string& name) const;
    /// The types of the events about this lock, once `last` is among them.
    std::vector<EventType> until(EventType last, const std::string& name) const;

private:
    struct Log;
    std::shared_ptr<Log> log_;
};

}  // namespace redlock::test
