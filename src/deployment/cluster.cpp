#include "deployment/cluster.hpp"

#include <algorithm>
#include <set>

#include "deployment/slot.hpp"
#include "deployment/vote.hpp"

namespace redlock::detail {
namespace {

constexpr Duration refresh_interval = 100ms;
/// The pause before asking again about a slot that is being moved.
constexpr Duration migration_pause = 5ms;
/// Redirections followed without a pause. More mean that the nodes disagree for the moment.
constexpr int prompt_hops = 4;

template <class Item>
void add_once(std::vector<Item>& items, const Item& item) {
    if (std::find(items.begin(), items.end(), item) == items.end()) items.push_back(item);
}

}  // namespace

Cluster::Cluster(Context& context, Location& seeds)
    : Route{context, seeds},
      owners_(slot_count),
      informants_{location().endpoints},
      refresh_timer_{Timer::calling<&Cluster::refresh>(context.runtime, this)} {}

Node& Cluster::node_at(const Endpoint& endpoint) {
    std::shared_ptr<Node>& node = nodes_[endpoint.label()];
    if (node) return *node;
    Dialling dialling = dialling_for(context_, location());
    dialling.locate = [endpoint](const auto& located) { located(endpoint, std::nullopt); };
    // A replica needs no refusing: it redirects.
    dialling.admit = [this](const ServerInfo& server, const Endpoint& at) {
        return check_mode(Location::Scheme::cluster, location(), server, at);
    };
    node = std::make_shared<Node>(
        context_, location(), std::move(dialling), [this](const auto&) { review_health(); },
        Supervision{[this] { ask_masters(); },
                    [this, endpoint] { return last_slot_of(endpoint); }});
    return *node;
}

// Resharding moves a master's lowest slots first.
std::uint16_t Cluster::last_slot_of(const Endpoint& master) const {
    const auto node = nodes_.find(master.label());
    if (node == nodes_.end()) return 0;
    const auto found = std::find(owners_.rbegin(), owners_.rend(), node->second.get());
    return static_cast<std::uint16_t>(found == owners_.rend() ? 0 : owners_.rend() - found - 1);
}

void Cluster::send(RequestPtr request, Handler handler) {
    dispatch(std::make_shared<Errand>(Errand{std::move(request), std::move(handler)}));
}

void Cluster::dispatch(const ErrandPtr& errand) {
    const std::uint16_t slot = errand->request->slot;
    if (Node* owner = owners_[slot]) return send_to(*owner, errand, false);
    refresh_soon([this, errand, slot](const std::optional<Failure>& failure) {
        if (Node* owner = owners_[slot]) return send_to(*owner, errand, false);
        errand->handler(
            {{},
             failure.value_or(Failure{Errc::unavailable,
                                      "no node of the Cluster at " + location().label() +
                                          " serves slot " + std::to_string(slot) + "; check it"})});
    });
}

void Cluster::send_to(Node& node, const ErrandPtr& errand, bool asking) {
    node.send(
        errand->request,
        [this, &node, errand](Outcome outcome) { on_reply(node, errand, std::move(outcome)); },
        asking);
}

void Cluster::on_reply(const Node& node, const ErrandPtr& errand, Outcome outcome) {
    if (!outcome.failure || outcome.failure->fatal() || outcome.failure->is_grace()) {
        return errand->handler(std::move(outcome));
    }
    // A node that has left the Cluster says the same as one whose Cluster has failed.
    if (starts_with(outcome.reply.text, "CLUSTERDOWN") && !std::exchange(errand->rerouted, true)) {
        return refresh_soon([this, asked = &node, errand, outcome](const auto&) {
            owners_[errand->request->slot] != asked ? dispatch(errand) : errand->handler(outcome);
        });
    }

    const auto redirect = read_redirect(outcome.reply.text, node.endpoint());
    const bool migrating = starts_with(outcome.reply.text, "TRYAGAIN");
    if (redirect ? redirect->for_good : !migrating) refresh_soon();
    const Time now = context_.runtime.now();
    errand->give_up_at = std::min(errand->give_up_at, now + context_.options.command_timeout);
    if ((!redirect && !migrating) || now >= errand->give_up_at) {
        return errand->handler(std::move(outcome));
    }

    const Request& request = *errand->request;
    if (redirect && redirect->for_good) {
        Node& owner = *(owners_[request.slot] = &node_at(redirect->to));
        if (std::find(masters_.begin(), masters_.end(), &owner) == masters_.end()) {
            masters_.push_back(&owner);
            owner.gate().on_new_master();
        }
    }
    if (migrating && request.first_key_suffices) {
        errand->request = std::make_shared<Request>(request.with_first_key());
        errand->hops = 0;
        return dispatch(errand);
    }
    if (redirect && ++errand->hops <= prompt_hops) {
        return send_to(node_at(redirect->to), errand, !redirect->for_good);
    }
    errand->hops = 0;
    context_.runtime.after(migration_pause, [this, errand] { dispatch(errand); });
}

void Cluster::find_masters(MastersHandler handler) {
    refresh_soon([this, tell = std::move(handler)](const std::optional<Failure>& failure) {
        tell(failure ? std::vector<Endpoint>{} : master_endpoints_, failure);
    });
}

void Cluster::refresh_soon(MapHandler then) {
    if (then) waiting_.push_back(std::move(then));
    if (!refreshing_) refresh_timer_.set_by(refreshed_at_ + refresh_interval);
}

// Informants take turns, so that one cut off from the rest cannot keep the client in the past.
void Cluster::refresh() {
    refreshing_ = true;
    Node* informant = nullptr;
    for (std::size_t tried = 0; tried < informants_.size(); ++tried) {
        informant = &node_at(informants_[next_informant_++ % informants_.size()]);
        // One that is known to be silent would hold up the news of its own replacement.
        if (failures_ > 0 || !informant->link().failing()) break;
    }
    informant->send(command({"CLUSTER", "SLOTS"}), [this, informant](const Outcome& outcome) {
        on_slot_map(*informant, outcome);
    });
}

void Cluster::on_slot_map(const Node& asked, const Outcome& outcome) {
    std::optional<Failure> failure = outcome.failure;
    const std::vector<SlotRange> ranges = read_slot_map(outcome.reply, asked.endpoint());
    if (!failure && ranges.empty()) {
        failure =
            Failure{Errc::unavailable, "Redis at " + asked.endpoint().label() +
                                           ": its Cluster has no slots yet; finish making it"};
    }
    if (failure && !failure->fatal() && ++failures_ < informants_.size()) return refresh();
    failures_ = 0;
    refreshing_ = false;
    refreshed_at_ = context_.runtime.now();
    if (failure) failure->effect = Effect::none;
    if (!failure) adopt(ranges);
    if (!failure) forget_departed();
    masters_.empty() ? report_health(failure) : review_health();
    for (const MapHandler& then : std::exchange(waiting_, {})) then(failure);
}

// The masters decide a failover, so what most of them say stands.
void Cluster::ask_masters() {
    struct Tally {
        std::map<std::string, std::size_t> named;
        std::size_t differing = 0;
    };
    const Time now = context_.runtime.now();
    if (now < masters_asked_at_ + refresh_interval) return;
    masters_asked_at_ = now;
    const auto tally = std::make_shared<Tally>();
    const std::size_t needed = majority_of(master_endpoints_.size());
    for (const Endpoint& master : master_endpoints_) {
        const auto on_map = [this, now, tally, needed, master](const Outcome& outcome) {
            const std::vector<SlotRange> ranges = read_slot_map(outcome.reply, master);
            if (differs(ranges) && ++tally->differing == needed) {
                adopt(ranges);
                review_health();
            }
            std::set<std::string> named;
            for (const SlotRange& range : ranges) named.insert(range.servers[0].label());
            for (const std::string& label : named) {
                const auto node = nodes_.find(label);
                if (++tally->named[label] >= needed && node != nodes_.end()) {
                    node->second->gate().confirm_as_master(now);
                }
            }
        };
        const auto request = std::make_shared<Request>(Request::Words{"CLUSTER", "SLOTS"});
        request->urgent = true;
        node_at(master).send(request, on_map);
    }
}

bool Cluster::differs(const std::vector<SlotRange>& ranges) const {
    return std::any_of(ranges.begin(), ranges.end(), [this](const SlotRange& range) {
        const auto master = nodes_.find(range.servers[0].label());
        return master == nodes_.end() ||
               std::any_of(&owners_[range.first], &owners_[range.last] + 1,
                           [&](const Node* owner) { return owner != master->second.get(); });
    });
}

void Cluster::adopt(const std::vector<SlotRange>& ranges) {
    const std::vector<Node*> former = std::exchange(masters_, {});
    master_endpoints_.clear();
    informants_ = location().endpoints;
    for (const SlotRange& range : ranges) {
        Node* master = &node_at(range.servers[0]);
        std::fill(&owners_[range.first], &owners_[range.last] + 1, master);
        add_once(masters_, master);
        add_once(master_endpoints_, range.servers[0]);
        for (const Endpoint& server : range.servers) add_once(informants_, server);
    }
    for (Node* node : former) node->keep_alive(false);
    for (Node* node : masters_) {
        node->keep_alive(true);
        if (std::find(former.begin(), former.end(), node) != former.end()) continue;
        // It may have failed when it was last a master, and nothing has dialled it since.
        if (node->trouble()) node->connect();
        if (!former.empty()) node->gate().on_new_master();
    }
    for (Node* node : former) {
        const bool replaced = std::find(masters_.begin(), masters_.end(), node) == masters_.end();
        if (replaced) node->gate().on_replaced();
        if (replaced && node->link().failing()) {
            node->reset(
                {Errc::unavailable,
                 "Redis at " + node->endpoint().label() + ": another node has taken its place",
                 Effect::unknown, true});
        }
    }
}

// A node that still owes replies stays until a later map.
void Cluster::forget_departed() {
    std::set<std::string> listed;
    for (const Endpoint& endpoint : informants_) listed.insert(endpoint.label());
    for (auto entry = nodes_.begin(); entry != nodes_.end();) {
        const std::shared_ptr<Node> node = entry->second;
        if (listed.count(entry->first) != 0 || node->has_commands()) {
            ++entry;
            continue;
        }
        entry = nodes_.erase(entry);
        node->keep_alive(false);
        std::replace(owners_.begin(), owners_.end(), node.get(), static_cast<Node*>(nullptr));
        // This may be running in the node's own handler, and tasks may be about to call others.
        context_.runtime.after(0s, [this, node] {
            node->reset({Errc::unavailable, "it has left the Cluster"});
            context_.runtime.after(1ms, [node] {});
        });
    }
}

void Cluster::review_health() {
    if (masters_.empty()) return;
    for (const Node* master : masters_) {
        if (const std::optional<Failure>& failure = master->trouble()) {
            if (!failure->fatal()) refresh_soon();
            return report_health(failure);
        }
    }
    report_health(std::nullopt);
}

}  // namespace redlock::detail
