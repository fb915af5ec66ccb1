#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "deployment/route.hpp"

namespace redlock::detail {

/// The Redis behind a client: one route, or the independent routes of a quorum.
class Deployment {
public:
    /// `options` must outlive it. The layer above fills in the handlers of `context()`.
    Deployment(Runtime& runtime, const ClientOptions& options, std::vector<Location> locations,
               bool quorum);

    Context& context() { return context_; }
    std::size_t size() const { return locations_.size(); }
    const Location& location(std::size_t index) const { return locations_[index]; }
    /// Made on first use.
    Route& route(std::size_t index) { return routes_[index] ? *routes_[index] : make_route(index); }
    /// The gate of the master that has this slot, or null while that is unknown. The pointer is
    /// valid only during the present event.
    Gate* gate(std::size_t index, std::uint16_t slot) {
        Node* const node = route(index).node_for(slot);
        return node != nullptr ? &node->gate() : nullptr;
    }
    /// Closes every connection, and drops its commands without calling their handlers.
    void reset() noexcept {
        for (auto& route : routes_) route.reset();
    }

    /// Whether each lock lives on one server, which then sees all arrivals in one order.
    bool has_one_order() const { return !quorum_; }
    /// Whether a lock's other keys and channels must be particular to its slot.
    bool enforces_slots() const;
    /// Whether channels belong to slots.
    bool is_cluster() const { return locations_[0].scheme == Location::Scheme::cluster; }
    /// Whether a replica takes the place of a master that has failed.
    bool fails_over() const { return locations_[0].scheme != Location::Scheme::single; }
    /// How long a server must have run for its grant to count, and so the longest lease. Zero
    /// if there is no such limit.
    Duration restart_guard() const { return quorum_ ? context_.options.restart_guard : 0ms; }
    /// Set while the servers are known not to be what the URLs say. No grant counts then.
    std::optional<Failure> misconfiguration() const;

    /// Subscribes wherever the slot lives; true if messages can be expected from any server.
    bool listen(std::uint16_t slot, const std::string& channel);
    void forget(std::uint16_t slot, const std::string& channel);

private:
    struct Identity {
        std::string run_id;
        std::string replication_id;
    };

    Route& make_route(std::size_t index);
    std::optional<Failure> check_independence(std::size_t index, const ServerInfo& server);

    Context context_;
    bool quorum_;
    std::vector<Location> locations_;
    std::vector<Identity> identities_;
    std::vector<std::unique_ptr<Route>> routes_;
};

}  // namespace redlock::detail
