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

std::size_t slots_in(const std::vector<SlotRange>& ranges) {
    std::size_t count = 0;
    for (const SlotRange& range : ranges) count += range.last - range.first + 1;
    return count;
}

}  // namespace

Cluster::Cluster(Context& context, Location& seeds)
    : Route{context, seeds},
      owners_(slot_count),
      map_sources_{location().endpoints},
      refresh_timer_{Timer::calling<&Cluster::refresh>(context.runtime, this)} {}

Node& Cluster::node_at(const Endpoint& endpoint) {
    std::shared_ptr<Node>& node = nodes_[endpoint.label()];
    if (node) return *node;
    Dialling dialling = dialling_for(context_, location());
    dialling.locate = [endpoint](const auto& located) { located(endpoint, std::nullopt); };
    // A replica is admitted too, because it redirects commands to its master.
    dialling.admit = [this](const ServerInfo& server, const Endpoint& at) {
        return check_mode(Location::Scheme::cluster, location(), server, at);
    };
    node = std::make_shared<Node>(
        context_, location(), std::move(dialling), [this](const auto&) { review_health(); },
        Supervision{[this] { ask_masters(); },
                    [this, endpoint] { return last_slot_of(endpoint); }});
    return *node;
}

// The highest slot is the likeliest to stay, because resharding moves the lowest first.
std::uint16_t Cluster::last_slot_of(const Endpoint& master) const {
    const auto node = nodes_.find(master.label());
    if (node == nodes_.end()) return 0;
    const auto found = std::find(owners_.rbegin(), owners_.rend(), node->second.get());
    return static_cast<std::uint16_t>(found == owners_.rend() ? 0 : owners_.rend() - found - 1);
}

void Cluster::send(RequestPtr request, Handler handler) {
    dispatch(std::make_shared<Call>(Call{std::move(request), std::move(handler)}));
}

void Cluster::dispatch(const CallPtr& call) {
    const std::uint16_t slot = call->request->slot;
    if (Node* owner = owners_[slot]) return send_to(*owner, call, false);
    refresh_soon([this, call, slot](const std::optional<Failure>& failure) {
        if (Node* owner = owners_[slot]) return send_to(*owner, call, false);
        call->handler(
            {{},
             failure.value_or(Failure{Errc::unavailable,
                                      "no node of the Cluster at " + location().label() +
                                          " serves slot " + std::to_string(slot) + "; check it"})});
    });
}

void Cluster::send_to(Node& node, const CallPtr& call, bool asking) {
    node.send(
        call->request,
        [this, &node, call](Outcome outcome) { on_reply(node, call, std::move(outcome)); }, asking);
}

void Cluster::on_reply(const Node& node, const CallPtr& call, Outcome outcome) {
    if (!outcome.failure || outcome.failure->fatal() || outcome.failure->is_grace()) {
        return call->handler(std::move(outcome));
    }
    // A node that has left the Cluster says the same as one whose Cluster has failed.
    if (starts_with(outcome.reply.text, "CLUSTERDOWN") && !std::exchange(call->rerouted, true)) {
        return refresh_soon([this, asked = &node, call, outcome](const auto&) {
            owners_[call->request->slot] != asked ? dispatch(call) : call->handler(outcome);
        });
    }

    const auto redirect = read_redirect(outcome.reply.text, node.endpoint());
    const bool migrating = starts_with(outcome.reply.text, "TRYAGAIN");
    if (redirect ? redirect->permanent : !migrating) refresh_soon();
    const Time now = context_.runtime.now();
    call->give_up_at = std::min(call->give_up_at, now + context_.options.command_timeout);
    if ((!redirect && !migrating) || now >= call->give_up_at) {
        return call->handler(std::move(outcome));
    }

    const Request& request = *call->request;
    if (redirect && redirect->permanent) {
        Node& owner = *(owners_[request.slot] = &node_at(redirect->to));
        if (std::find(masters_.begin(), masters_.end(), &owner) == masters_.end()) {
            masters_.push_back(&owner);
            owner.gate().on_new_master();
        }
    }
    if (migrating && request.first_key_suffices) {
        call->request = std::make_shared<Request>(request.with_first_key());
        call->hops = 0;
        return dispatch(call);
    }
    if (redirect && ++call->hops <= prompt_hops) {
        return send_to(node_at(redirect->to), call, !redirect->permanent);
    }
    call->hops = 0;
    context_.runtime.after(migration_pause, [this, call] { dispatch(call); });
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

// Each refresh asks the next node, so that one cut off from the rest cannot keep the map stale.
void Cluster::refresh() {
    refreshing_ = true;
    Node* source = nullptr;
    for (std::size_t tried = 0; tried < map_sources_.size(); ++tried) {
        source = &node_at(map_sources_[next_map_source_++ % map_sources_.size()]);
        // Skip a failing node: waiting for it would delay the news that it has been replaced.
        if (failures_ > 0 || !source->link().failing()) break;
    }
    source->send(command({"CLUSTER", "SLOTS"}),
                 [this, source](const Outcome& outcome) { on_slot_map(*source, outcome); });
}

void Cluster::on_slot_map(const Node& asked, const Outcome& outcome) {
    std::optional<Failure> failure = outcome.failure;
    const std::vector<SlotRange> ranges = read_slot_map(outcome.reply, asked.endpoint());
    if (!failure && ranges.empty()) {
        failure =
            Failure{Errc::unavailable, "Redis at " + asked.endpoint().label() +
                                           ": its Cluster has no slots yet; finish making it"};
    }
    // A node that is joining or has left may know only a part of the map. Slots count as gone only
    // once no node has named them.
    const bool useless = failure ? !failure->fatal() : slots_in(ranges) < served_slots_;
    if (useless && ++failures_ < map_sources_.size()) return refresh();
    if (useless) served_slots_ = 0;
    failures_ = 0;
    refreshing_ = false;
    refreshed_at_ = context_.runtime.now();
    if (failure) failure->effect = Effect::none;
    if (!failure) adopt(ranges);
    if (!failure) forget_departed();
    masters_.empty() ? report_health(failure) : review_health();
    for (const MapHandler& then : std::exchange(waiting_, {})) then(failure);
}

// The masters decide a failover, so a map or a master counts once most of them report it.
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
            // If it has left the Cluster, the majority is of other masters now.
            if (!outcome.failure && (ranges.empty() || slots_in(ranges) < served_slots_))
                return refresh_soon();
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
    served_slots_ = slots_in(ranges);
    map_sources_ = location().endpoints;
    for (const SlotRange& range : ranges) {
        Node* master = &node_at(range.servers[0]);
        std::fill(&owners_[range.first], &owners_[range.last] + 1, master);
        add_once(masters_, master);
        add_once(master_endpoints_, range.servers[0]);
        for (const Endpoint& server : range.servers) add_once(map_sources_, server);
    }
    for (Node* node : former) node->keep_alive(false);
    for (Node* node : masters_) {
        node->keep_alive(true);
        if (std::find(former.begin(), former.end(), node) != former.end()) continue;
        // The node's failure may date from when it was last a master, so dial it again.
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
    for (const Endpoint& endpoint : map_sources_) listed.insert(endpoint.label());
    for (auto entry = nodes_.begin(); entry != nodes_.end();) {
        const std::shared_ptr<Node> node = entry->second;
        if (listed.count(entry->first) != 0 || node->has_commands()) {
            ++entry;
            continue;
        }
        entry = nodes_.erase(entry);
        node->keep_alive(false);
        std::replace(owners_.begin(), owners_.end(), node.get(), static_cast<Node*>(nullptr));
        // Destroy the node later: this may be running in its own handler, and queued tasks may be
        // about to call its other handlers.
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
