#include "deployment/sentinel.hpp"

#include <algorithm>

#include "deployment/vote.hpp"

namespace redlock::detail {
namespace {

constexpr Duration calm_interval = 1s;
constexpr Duration troubled_interval = 500ms;
/// How often to ask for the list of sentinels, and how often once an ACL has denied that.
constexpr Duration list_interval = 2s;
constexpr Duration denied_list_interval = 10min;
constexpr std::size_t most_sentinels = 128;

std::optional<Endpoint> endpoint_of(const Reply& peer) {
    return tcp_endpoint(field_of(peer, "ip"), to_integer(field_of(peer, "port")));
}

}  // namespace

std::string_view field_of(const Reply& server, std::string_view name) {
    for (std::size_t i = 0; i < server.items.size(); i += 2) {
        if (server[i].text == name) return server[i + 1].text;
    }
    return {};
}

Dialling sentinel_dialling_for(const Context& context, Location& location) {
    Dialling dialling = dialling_for(context, location);
    dialling.credentials = location.sentinel_credentials;
    dialling.credentials_provider = nullptr;
    dialling.database = 0;
    return dialling;
}

Sentinel::Peer::Peer(Runtime& runtime, Endpoint address, Dialling how)
    : endpoint{std::move(address)}, dialling{std::move(how)}, connection{runtime, dialling} {}

Sentinel::Sentinel(Context& context, Location& location)
    : Single{context, location, {}, {[this] { ask_all(); }}},
      switches_dialling_{dialling_to([this] { return peers_.front().endpoint; })},
      switches_{context.runtime, switches_dialling_,
                [this](const std::string& /*channel*/, const std::string& message) {
                    if (!message.empty()) ask_all();
                }},
      timer_{Timer::calling<&Sentinel::on_timer>(context.runtime, this)} {
    for (const Endpoint& seed : location.endpoints) peer_at(seed);
    sentinel_count_ = peers_.size();
    for (const Endpoint& learnt : location.sentinels) peer_at(learnt);
}

Dialling Sentinel::dialling_to(std::function<Endpoint()> where) {
    Dialling dialling = sentinel_dialling_for(context_, location());
    dialling.locate = [address = std::move(where)](const Dialling::Located& located) {
        located(address(), std::nullopt);
    };
    dialling.admit = [this](const ServerInfo& server, const Endpoint& endpoint) {
        return check_mode(Location::Scheme::sentinel, location(), server, endpoint);
    };
    return dialling;
}

Sentinel::Peer& Sentinel::peer_at(const Endpoint& endpoint) {
    for (Peer& peer : peers_) {
        if (peer.endpoint == endpoint) return peer;
    }
    return peers_.emplace_back(context_.runtime, endpoint,
                               dialling_to([endpoint] { return endpoint; }));
}

bool Sentinel::is_seed(const Peer& peer) const {
    const std::vector<Endpoint>& seeds = location().endpoints;
    return std::find(seeds.begin(), seeds.end(), peer.endpoint) != seeds.end();
}

// With every sentinel away, the last known master stays in use.
void Sentinel::locate(const Dialling::Located& located) {
    if (master_) return located(*master_, std::nullopt);
    waiting_.push_back(located);
    ask_all();
}

void Sentinel::on_state(const std::optional<Failure>& failure) {
    Single::on_state(failure);
    if (failure && master_) timer_.set_by(context_.runtime.now() + troubled_interval);
}

// Asking

void Sentinel::on_timer() {
    forget_unlisted();
    timer_.set(context_.runtime.now() + (trouble() ? troubled_interval : calm_interval));
    // The leader of a failover names the new master before the others do, so they are asked again.
    Peer& in_use = peers_.front();
    if (trouble() || (in_use.names && !(in_use.names == master_))) return ask_all();
    if (context_.runtime.now() >= in_use.asked_at + calm_interval / 2) ask(in_use);
}

void Sentinel::ask_all() {
    for (Peer& peer : peers_) ask(peer);
}

void Sentinel::ask(Peer& peer) {
    if (std::exchange(peer.asking, true)) return;
    const Time now = context_.runtime.now();
    const std::string& name = location().master_name;
    // First, so that the answer is counted among the right number of sentinels.
    if (now >= ask_for_list_at_ && (&peer == &peers_.front() || !master_)) {
        peer.connection.send(command({"SENTINEL", "sentinels", name}),
                             [this, &peer](const Outcome& outcome) { on_list(peer, outcome); });
    }
    peer.connection.send(
        command({"SENTINEL", "get-master-addr-by-name", name}),
        [this, &peer, now](const Outcome& outcome) { on_answer(peer, now, outcome); });
}

// Sentinels go on listing a dead peer, whose address may pass to an unrelated server. So a peer
// that is down is not added. A known peer is kept, because the sentinel that lists it as down may
// be the one that is cut off.
void Sentinel::on_list(Peer& lister, const Outcome& outcome) {
    if (outcome.failure && !outcome.reply.is_error()) return;
    const bool denied = starts_with(outcome.reply.text, "NOPERM");
    ask_for_list_at_ = context_.runtime.now() + (denied ? denied_list_interval : list_interval);
    if (outcome.reply.type != Reply::Type::array) return;

    sentinel_count_ = outcome.reply.items.size() + 1;
    for (Peer& peer : peers_) peer.listed = &peer == &lister;
    for (const Reply& entry : outcome.reply.items) {
        const std::optional<Endpoint> endpoint = endpoint_of(entry);
        const bool known = std::any_of(peers_.begin(), peers_.end(),
                                       [&](const Peer& peer) { return endpoint == peer.endpoint; });
        const bool wanted =
            peers_.size() < most_sentinels && !contains(field_of(entry, "flags"), "s_down");
        if (endpoint && (known || wanted)) peer_at(*endpoint).listed = true;
    }
    location().sentinels.clear();
    for (const Peer& peer : peers_) {
        if (peer.listed) location().sentinels.push_back(peer.endpoint);
    }
}

void Sentinel::forget_unlisted() {
    const std::vector<Endpoint>& listed = location().sentinels;
    peers_.remove_if([&](const Peer& peer) {
        return !peer.asking && &peer != &peers_.front() && !is_seed(peer) &&
               std::find(listed.begin(), listed.end(), peer.endpoint) == listed.end();
    });
}

void Sentinel::on_answer(Peer& peer, Time asked_at, const Outcome& outcome) {
    const std::optional<Endpoint> before = peer.names;
    peer.asking = false;
    peer.asked_at = asked_at;
    peer.names = tcp_endpoint(outcome.reply[0].text, to_integer(outcome.reply[1].text));
    peer.failure.reset();
    const bool in_use = &peer == &peers_.front();
    if (peer.names) {
        // The answers of the others may be old.
        if (master_ && !(peer.names == master_) && !(peer.names == before)) ask_all();
        consider_master(Endpoint{*peer.names});
        if (in_use) switches_.listen("+switch-master", false);
        return;
    }

    peer.failure = outcome.failure.value_or(
        Failure{Errc::misconfigured, "the sentinel at " + peer.endpoint.label() +
                                         " knows no master named " + quote(location().master_name) +
                                         "; check the URL"});
    if (peer.failure->code == Errc::auth) peer.failure->message += " in sentinel_credentials";
    if (in_use) {
        peers_.splice(peers_.end(), peers_, peers_.begin());
        switches_.reset({Errc::unavailable, "moving to the next sentinel"});
        if (!peers_.front().failure) ask(peers_.front());
    }
    if (master_ || std::any_of(peers_.begin(), peers_.end(), std::mem_fn(&Peer::asking))) return;
    const Failure* worst = &*peer.failure;
    for (const Peer& each : peers_) {
        if (each.failure && each.failure->fatal()) worst = &*each.failure;
    }
    finish_locating(Failure{worst->code, "no sentinel named the master. " + worst->message});
}

// Counting

// One sentinel may have one address in the URL and another in the list. The two sets are counted
// separately, so that it never counts twice.
std::optional<Time> Sentinel::named_by_most(const Endpoint& master) const {
    const std::size_t needed = majority_of(sentinel_count_);
    std::optional<Time> latest;
    for (const bool seeds : {true, false}) {
        std::vector<Time> times;
        for (const Peer& peer : peers_) {
            if (peer.names == master && (seeds ? is_seed(peer) : peer.listed)) {
                times.push_back(peer.asked_at);
            }
        }
        std::sort(times.rbegin(), times.rend());
        if (times.size() >= needed) latest = std::max(latest, std::optional{times[needed - 1]});
    }
    return latest;
}

// Without a majority the client still follows the sentinels that answer, if they agree or its
// master has failed. `Tenure` then decides whether the new master's replies count.
void Sentinel::consider_master(const Endpoint& named) {
    const std::optional<Time> agreed = named_by_most(named);
    if (!master_) {
        master_ = named;
        timer_.set(context_.runtime.now() + calm_interval);
    } else if (!(named == *master_)) {
        const bool disputed = std::any_of(peers_.begin(), peers_.end(),
                                          [&](const Peer& peer) { return peer.names == master_; });
        const bool follows = agreed || !disputed || (trouble() && !named_by_most(*master_));
        if (!follows) return;
        master_ = named;
        node_.reset(
            {Errc::unavailable, "the master has moved to " + named.label(), Effect::unknown, true});
        node_.gate().on_new_master();
    }
    if (agreed) node_.gate().confirm_as_master(*agreed);
    finish_locating(std::nullopt);
}

void Sentinel::finish_locating(const std::optional<Failure>& failure) {
    for (const auto& located : std::exchange(waiting_, {})) {
        located(master_.value_or(Endpoint{}), failure);
    }
}

}  // namespace redlock::detail
