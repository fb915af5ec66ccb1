#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "deployment/node.hpp"
#include "deployment/site.hpp"

namespace redlock::detail {

/// Takes a command to the server that has its keys: one URL's worth of Redis, and one vote.
class Route {
public:
    using MastersHandler = std::function<void(std::vector<Node*>, std::optional<Failure>)>;

    Route(const Route&) = delete;
    Route& operator=(const Route&) = delete;
    virtual ~Route() = default;

    virtual void send(RequestPtr request, Handler handler) = 0;
    /// Null while that is unknown. Nodes live as long as the route.
    virtual Node* node_for(std::uint16_t slot) = 0;
    /// Finds every server that has keys. The handler may be called at once.
    virtual void find_masters(MastersHandler handler) = 0;
    /// Whether the keys of one script must share a slot.
    virtual bool enforces_slots() const = 0;

    const Location& location() const { return location_; }
    /// Why the route is out of order, if it is.
    const std::optional<Failure>& trouble() const { return trouble_; }

protected:
    Route(Site& site, Location location) : site_{site}, location_{std::move(location)} {}

    /// Tells the observer when the route goes up or down.
    void report_health(const std::optional<Failure>& failure) {
        const bool changed = !std::exchange(reported_, true) || !failure != !trouble_;
        trouble_ = failure;
        if (!changed) return;
        Event event{failure ? EventType::server_down : EventType::server_up};
        event.server = location_.label();
        if (failure) event.error = failure->code;
        if (failure) event.message = failure->message;
        site_.on_event(std::move(event));
    }

    Site& site_;

private:
    Location location_;
    std::optional<Failure> trouble_;
    bool reported_ = false;
};

}  // namespace redlock::detail
