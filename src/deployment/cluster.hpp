#pragma once

#include <map>
#include <memory>
#include <vector>

#include "deployment/route.hpp"
#include "deployment/slot_map.hpp"

namespace redlock::detail {

/// A Redis Cluster: each command goes to the master of its slot, and follows it when that changes.
class Cluster final : public Route {
public:
    Cluster(Context& context, Location& seeds);

    void send(RequestPtr request, Handler handler) override;
    Node* node_for(std::uint16_t slot) override { return owners_[slot]; }
    void find_masters(MastersHandler handler) override;
    Node& node_at(const Endpoint& endpoint) override;
    std::size_t known_nodes() const { return nodes_.size(); }

private:
    /// A command on its way through redirections.
    struct Call {
        RequestPtr request;
        Handler handler;
        Time give_up_at = never;  // Set by the first redirection.
        int hops = 0;
        bool rerouted = false;  // A node said that the Cluster is down, and the map was read again.
    };
    using CallPtr = std::shared_ptr<Call>;
    using MapHandler = std::function<void(const std::optional<Failure>&)>;

    void dispatch(const CallPtr& call);
    void send_to(Node& node, const CallPtr& call, bool asking);
    void on_reply(const Node& node, const CallPtr& call, Outcome outcome);

    void refresh_soon(MapHandler then = {});
    void refresh();
    void on_slot_map(const Node& asked, const Outcome& outcome);
    void ask_masters();
    bool differs(const std::vector<SlotRange>& ranges) const;
    std::uint16_t last_slot_of(const Endpoint& master) const;
    void adopt(const std::vector<SlotRange>& ranges);
    void forget_departed();
    void review_health();

    std::map<std::string, std::shared_ptr<Node>> nodes_;
    std::vector<Node*> owners_;     // By slot.
    std::size_t served_slots_ = 0;  // In the latest map.
    std::vector<Node*> masters_;
    std::vector<Endpoint> master_endpoints_;
    std::vector<Endpoint> map_sources_;  // The seeds, and every node that the map names.

    Timer refresh_timer_;
    Time refreshed_at_{};
    Time masters_asked_at_{};
    bool refreshing_ = false;
    std::size_t next_map_source_ = 0;
    std::size_t failures_ = 0;  // Map sources that have failed in the refresh under way.
    std::vector<MapHandler> waiting_;
};

}  // namespace redlock::detail
