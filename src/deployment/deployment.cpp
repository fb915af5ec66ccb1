#include "deployment/deployment.hpp"

#include <algorithm>

#include "deployment/cluster.hpp"
#include "deployment/sentinel.hpp"
#include "deployment/single.hpp"

namespace redlock::detail {

Deployment::Deployment(Runtime& runtime, const ClientOptions& options,
                       std::vector<Location> locations, bool quorum)
    : site_{runtime, options}, quorum_{quorum}, identities_(locations.size()) {
    for (Location& location : locations) {
        const auto independent = [this, index = size()](const ServerInfo& server, const Endpoint&) {
            return check_independence(index, server);
        };
        switch (location.scheme) {
            case Location::Scheme::single:
                routes_.push_back(
                    std::make_unique<Single>(site_, std::move(location), independent));
                break;
            case Location::Scheme::sentinel:
                routes_.push_back(std::make_unique<Sentinel>(site_, std::move(location)));
                break;
            case Location::Scheme::cluster:
                routes_.push_back(std::make_unique<Cluster>(site_, std::move(location)));
                break;
        }
    }
}

// The second name of a server is refused before any command is sent to it, so it never votes.
std::optional<Failure> Deployment::check_independence(std::size_t index, const ServerInfo& server) {
    Identity identity{std::string{server["run_id"]}, std::string{server["master_replid"]}};
    const auto same = [](const std::string& a, const std::string& b) {
        return !a.empty() && a == b;
    };
    for (std::size_t other = 0; other < size(); ++other) {
        if (other != index && (same(identity.run_id, identities_[other].run_id) ||
                               same(identity.replication_id, identities_[other].replication_id))) {
            return Failure{Errc::misconfigured, "it is the same server as " +
                                                    route(other).location().label() +
                                                    "; list each independent server once"};
        }
    }
    identities_[index] = std::move(identity);
    return std::nullopt;
}

bool Deployment::enforces_slots() const {
    return std::any_of(routes_.begin(), routes_.end(),
                       [](const auto& route) { return route->enforces_slots(); });
}

std::optional<Failure> Deployment::misconfiguration() const {
    if (!quorum_) return std::nullopt;
    for (const auto& route : routes_) {
        if (route->trouble() && route->trouble()->code == Errc::misconfigured) {
            return route->trouble();
        }
    }
    return std::nullopt;
}

bool Deployment::listen(std::uint16_t slot, const std::string& channel) const {
    bool hearing = false;
    for (const auto& route : routes_) {
        Node* node = route->node_for(slot);
        hearing = (node != nullptr && node->listen(channel)) || hearing;
    }
    return hearing;
}

void Deployment::forget(std::uint16_t slot, const std::string& channel) const {
    for (const auto& route : routes_) {
        if (Node* node = route->node_for(slot)) node->forget(channel);
    }
}

}  // namespace redlock::detail
