#include "deployment/deployment.hpp"

#include <algorithm>

#include "deployment/cluster.hpp"
#include "deployment/sentinel.hpp"
#include "deployment/single.hpp"

namespace redlock::detail {

Deployment::Deployment(Runtime& runtime, const ClientOptions& options,
                       std::vector<Location> locations, bool quorum)
    : context_{runtime, options, locations.size() > 1},
      quorum_{quorum},
      locations_{std::move(locations)},
      identities_(size()),
      routes_(size()) {}

Route& Deployment::make_route(std::size_t index) {
    Location& location = locations_[index];
    std::unique_ptr<Route>& route = routes_[index];
    if (!location.life_script) {
        location.life_script = std::make_shared<LifeScript>(context_.options, location.database);
    }
    const auto independent = [this, index](const ServerInfo& server, const Endpoint&) {
        return check_independence(index, server);
    };
    switch (location.scheme) {
        case Location::Scheme::single:
            route = std::make_unique<Single>(context_, location, independent);
            break;
        case Location::Scheme::sentinel:
            route = std::make_unique<Sentinel>(context_, location);
            break;
        case Location::Scheme::cluster:
            route = std::make_unique<Cluster>(context_, location);
            break;
    }
    return *route;
}

// A server that is listed under two names is refused under the second before any command is sent,
// so it never votes twice.
std::optional<Failure> Deployment::check_independence(std::size_t index, const ServerInfo& server) {
    Identity identity{std::string{server["run_id"]}, std::string{server["master_replid"]}};
    const auto same = [](const std::string& a, const std::string& b) {
        return !a.empty() && a == b;
    };
    for (std::size_t other = 0; other < size(); ++other) {
        if (other != index && (same(identity.run_id, identities_[other].run_id) ||
                               same(identity.replication_id, identities_[other].replication_id))) {
            return Failure{Errc::misconfigured, "it is the same server as " +
                                                    locations_[other].label() +
                                                    "; list each independent server once"};
        }
    }
    identities_[index] = std::move(identity);
    return std::nullopt;
}

bool Deployment::enforces_slots() const {
    return is_cluster() ||
           std::any_of(locations_.begin(), locations_.end(),
                       [](const Location& location) { return location.refuses_cross_slot; });
}

std::optional<Failure> Deployment::misconfiguration() const {
    if (!quorum_) return std::nullopt;
    for (const auto& route : routes_) {
        if (route && route->trouble() && route->trouble()->code == Errc::misconfigured) {
            return route->trouble();
        }
    }
    return std::nullopt;
}

bool Deployment::listen(std::uint16_t slot, const std::string& channel) {
    bool hearing = false;
    for (std::size_t index = 0; index < size(); ++index) {
        Node* node = route(index).node_for(slot);
        hearing = (node != nullptr && node->listen(channel, is_cluster())) || hearing;
    }
    return hearing;
}

void Deployment::forget(std::uint16_t slot, const std::string& channel) {
    for (std::size_t index = 0; index < size(); ++index) {
        if (Node* node = route(index).node_for(slot)) node->forget(channel);
    }
}

}  // namespace redlock::detail
