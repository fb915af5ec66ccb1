#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "deployment/context.hpp"
#include "deployment/node.hpp"

namespace redlock::detail {

/// Takes a command to the server that has its keys: one URL's worth of Redis, and one vote.
class Route {
public:
    using MastersHandler = std::function<void(std::vector<Endpoint>, std::optional<Failure>)>;

    Route(const Route&) = delete;
    Route& operator=(const Route&) = delete;
    virtual ~Route() = default;

    virtual void send(RequestPtr request, Handler handler) = 0;
    /// The master of the slot, or null while that is unknown. The pointer is valid only during the
    /// present event.
    virtual Node* node_for(std::uint16_t slot) = 0;
    /// Finds every server that has keys. The handler may be called at once.
    virtual void find_masters(MastersHandler handler) = 0;
    /// One of the servers that `find_masters` gave.
    virtual Node& node_at(const Endpoint& endpoint) = 0;

    Location& location() const { return location_; }
    /// Why the route is out of order, if it is.
    const std::optional<Failure>& trouble() const { return trouble_; }

protected:
    Route(Context& context, Location& location) : context_{context}, location_{location} {}

    /// Tells the observer when the route goes up or down.
    void report_health(const std::optional<Failure>& failure) {
        const bool changed = !std::exchange(reported_, true) || !failure != !trouble_;
        trouble_ = failure;
        if (!changed) return;
        Event event{failure ? EventType::server_down : EventType::server_up};
        event.server = location_.label();
        if (failure) event.error = failure->code;
        if (failure) event.message = failure->message;
        context_.on_event(std::move(event));
    }

    Context& context_;

private:
    Location& location_;
    std::optional<Failure> trouble_;
    bool reported_ = false;
};

}  // namespace redlock::detail
