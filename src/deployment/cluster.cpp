#include "deployment/cluster.hpp"

#include <algorithm>
#include <set>

#include "deployment/slot.hpp"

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
    node = std::make_shared<Node>(context_, std::move(dialling),
                                  [this](const auto&) { review_health(); });
    return *node;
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
    if (!outcome.failure || outcome.failure->fatal()) return errand->handler(std::move(outcome));

    const auto redirect = read_redirect(outcome.reply.text, node.endpoint());
    const bool migrating = starts_with(outcome.reply.text, "TRYAGAIN");
    if (redirect ? redirect->for_good : !migrating) refresh_soon();
    const Time now = context_.runtime.now();
    errand->give_up_at = std::min(errand->give_up_at, now + context_.options.command_timeout);
    if ((!redirect && !migrating) || now >= errand->give_up_at) {
        return errand->handler(std::move(outcome));
    }

    const Request& request = *errand->request;
    if (redirect && redirect->for_good) owners_[request.slot] = &node_at(redirect->to);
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
    for (Node* node : masters_) node->keep_alive(true);
    for (Node* node : former) {
        const bool replaced = std::find(masters_.begin(), masters_.end(), node) == masters_.end();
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
