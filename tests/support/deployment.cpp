#include "support/deployment.hpp"

#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <stdexcept>

#include "support/certificates.hpp"
#include "support/replicated.hpp"
#include "support/text.hpp"

namespace redlock::test {
namespace {

constexpr std::size_t most_peers = 6;

std::string source_address(std::size_t peer) { return "127.0.0." + std::to_string(10 + peer); }

[[noreturn]] void unsupported(Topology topology, const std::string& what) {
    throw std::logic_error{"the " + to_string(topology) + " deployment has no " + what};
}

/// One server, or the independent servers of a quorum.
class Standalone : public Deployment {
public:
    Standalone(Topology topology, const DeploymentOptions& options)
        : Deployment{topology, options} {
        std::vector<std::string> config;
        if (topology == Topology::tls) options_.tls = true;
        if (topology == Topology::least_acl) {
            const auto acl = manual_command("ACL SETUSER locks on");
            config = {"user default off", "user " + join({acl.begin() + 2, acl.end()}, " ")};
            login_ = acl.at(2) + ":" + acl.at(4).substr(1) + "@";
        }
        while (size() < (topology == Topology::quorum ? 5U : 1U)) add_server(config);
        // Or the first lock might be granted by a bare majority.
        if (topology == Topology::quorum) await_first_grace();
    }

    std::vector<std::string> urls() const override {
        if (topology_ == Topology::in_process && !options_.proxied) return {server(0).url()};
        std::vector<std::string> all;
        for (std::size_t i = 0; i < size(); ++i) all.push_back(url("", login_ + public_address(i)));
        return all;
    }

private:
    std::string login_;
};

}  // namespace

std::vector<Topology> topologies() {
    std::vector all{Topology::single, Topology::quorum, Topology::least_acl, Topology::sentinel,
                    Topology::cluster};
    if (tls_is_built()) all.push_back(Topology::tls);
    return all;
}

std::string to_string(Topology topology) {
    constexpr std::array names{"single",   "quorum",  "tls",       "least_acl",
                               "sentinel", "cluster", "in_process"};
    return names.at(static_cast<std::size_t>(topology));
}

Command manual_command(const std::string& start) {
    for (const auto& line : split(read_file(REDLOCK_TEST_MANUAL), '\n')) {
        if (line.rfind(start, 0) == 0) return split(line, ' ');
    }
    throw std::runtime_error{"no line starts with " + start + " in " REDLOCK_TEST_MANUAL};
}

std::string manual_page(const std::string& name) {
    return read_file(std::filesystem::path{REDLOCK_TEST_MANUAL}.replace_filename(name));
}

bool in_step(const Server& master, const Server& replica) {
    const auto ahead = master.command({"INFO", "replication"}).text;
    const auto behind = replica.command({"INFO", "replication"}).text;
    return contains(ahead, "state=online") && field_of(behind, "master_link_status") == "up" &&
           field_of(behind, "master_replid") == field_of(ahead, "master_replid") &&
           std::stoll(field_of(behind, "slave_repl_offset")) >=
               std::stoll(field_of(ahead, "master_repl_offset"));
}

std::unique_ptr<Deployment> Deployment::start(Topology topology, const DeploymentOptions& options) {
    if (topology == Topology::sentinel) return start_sentinel(options);
    if (topology == Topology::cluster) return start_cluster(options);
    return std::make_unique<Standalone>(topology, options);
}

Deployment& Deployment::shared(Topology topology, bool proxied) {
    static std::map<std::pair<Topology, bool>, std::unique_ptr<Deployment>> running;
    auto& deployment = running[{topology, proxied}];
    if (!deployment) deployment = start(topology, {{}, false, proxied});
    deployment->await_first_grace();
    return *deployment;
}

Deployment::Deployment(Topology topology, DeploymentOptions options)
    : topology_{topology}, options_{std::move(options)} {}

void Deployment::add_server(std::vector<std::string> config, Port port, Port front) {
    if (options_.proxied) {
        config.push_back("replica-announce-port " + std::to_string(front.number()));
        proxies_.push_back(std::make_unique<Proxy>(port.number(), std::move(front)));
    }
    config.push_back(source_config(size()));
    config.push_back(join(options_.config, "\n"));
    const bool in_process = topology_ == Topology::in_process;
    servers_.push_back(std::make_unique<Server>(
        ServerOptions{config, options_.tls, false, {}, options_.settable_clocks, in_process},
        std::move(port)));
    if (in_process && options_.proxied) proxies_.back()->retarget(servers_.back()->socket_path());
}

int Deployment::public_port(std::size_t index) const {
    return options_.proxied ? proxy(index).port() : server(index).port();
}

std::string Deployment::public_address(std::size_t index) const {
    return "127.0.0.1:" + std::to_string(public_port(index));
}

std::string Deployment::url(const std::string& variant, const std::string& rest) const {
    if (!options_.tls) return "redis" + variant + "://" + rest;
    return "rediss" + variant + "://" + rest + "?ca_file=" + certificates().authority.cert_file;
}

std::string Deployment::source_config(std::size_t peer) const {
    if (!options_.proxied) return {};
    // Before version 7, a server connects from the first address that it listens on.
    if (Server::major_version() < 7) return "bind " + source_address(peer) + " 127.0.0.1";
    return "bind-source-addr " + source_address(peer);
}

ClientOptions Deployment::client_options() {
    ClientOptions options;
    options.restart_guard = {};
    return options;
}

ClientOptions patient() {
    ClientOptions options = Deployment::client_options();
    options.connect_timeout = options.command_timeout = patience / 2;
    return options;
}

Client Deployment::client(const ClientOptions& options) const {
    if (topology_ == Topology::quorum) return Client::quorum(urls(), options);
    return Client{urls().front(), options};
}

std::size_t Deployment::index_of(const Server& server) const {
    std::size_t index = 0;
    while (servers_.at(index).get() != &server) ++index;
    return index;
}

std::vector<Server*> Deployment::masters() const {
    std::vector<Server*> found;
    for (const auto& server : servers_) {
        if (server->responsive()) found.push_back(server.get());
    }
    return found;
}

std::vector<Server*> Deployment::owners(const std::string& /*key*/) const { return masters(); }

void Deployment::erase(const std::string& key) const {
    if (topology_ == Topology::quorum) command(key, {"SET", key, "being deleted"});
    command(key, {"DEL", key});
}

Reply Deployment::command(const std::string& key, const Command& command) const {
    std::vector<Reply> replies;
    for (const auto* owner : owners(key)) {
        if (topology_ == Topology::cluster) {
            auto admin = owner->admin();
            admin.command({"ASKING"});
            return admin.command(command);
        }
        replies.push_back(owner->command(command));
    }
    if (replies.empty()) throw std::runtime_error{"no responsive server owns " + key};
    return replies.front();
}

void Deployment::command_on_masters(const Command& command) const {
    for (const auto* master : masters()) master->command(command);
}

std::vector<std::string> Deployment::lock_keys(const std::string& pattern) const {
    std::set<std::string> keys;
    for (const auto* master : masters()) {
        for (const auto& key : master->lock_keys(pattern)) keys.insert(key);
    }
    return {keys.begin(), keys.end()};
}

void Deployment::freeze() {
    for (const auto& server : servers_) server->freeze();
}

void Deployment::thaw() {
    for (const auto& server : servers_) server->thaw();
}

void Deployment::kill_connections() const {
    for (const auto& server : servers_) {
        if (server->responsive()) server->kill_connections();
    }
}

void Deployment::reset() {
    for (const auto& proxy : proxies_) {
        // Or a request that an earlier test left held would make a key in the next one.
        if (proxy->pending(Flow::requests) != 0) proxy->cut();
    }
    heal();
    thaw();
    for (const auto& server : servers_) {
        if (!server->responsive()) server->restart();
    }
    settle();
    command_on_masters({"FLUSHALL"});
    settle();
    await_first_grace();
}

void Deployment::await_first_grace() const {
    for (const auto& server : servers_) {
        if (!server->responsive()) continue;
        wait_for("a server's first grace to pass", [&] {
            return std::stoi(server->info("uptime_in_seconds")) >=
                   (topology_ == Topology::cluster ? 5 : 2);
        });
    }
}

void Deployment::isolate(std::size_t index) {
    if (!options_.proxied) unsupported(topology_, "proxies");
    std::vector<std::string> peers;
    for (std::size_t peer = 0; peer < most_peers; ++peer) peers.push_back(source_address(peer));
    for (std::size_t i = 0; i < proxies_.size(); ++i) {
        proxy(i).hold_sources(i % size() == index ? peers : std::vector{peers.at(index)});
    }
    isolated_ = &server(index);
}

void Deployment::heal() {
    for (const auto& proxy : proxies_) proxy->heal();
    isolated_ = nullptr;
}

bool Deployment::reachable(const Server& server) const {
    return server.responsive() && &server != isolated_;
}

void Deployment::await_replication(const std::string& key) const {
    const auto& master = *owners(key).at(0);
    const auto& follower = replica(key);
    wait_for("the replica to catch up", [&] { return in_step(master, follower); });
}

Server* Deployment::pause_master(const std::string& key) const {
    const auto found = owners(key);
    if (found.empty() || !reachable(*found[0])) return nullptr;
    // Redis 6.0 can only pause every client, the fixture included.
    const bool pauses = !Server::is_6_0();
    if (pauses) found[0]->command({"CLIENT", "PAUSE", std::to_string(patience.count()), "WRITE"});
    await_replication(key);
    return pauses ? found[0] : nullptr;
}

void Deployment::reshard(const std::string& key) {
    begin_migration(key);
    finish_migration();
}

Server& Deployment::replica(const std::string& /*key*/) const { unsupported(topology_, "replica"); }

void Deployment::failover(const std::string& /*key*/) { unsupported(topology_, "replica"); }

Server& Deployment::sentinel(std::size_t /*index*/) const { unsupported(topology_, "sentinel"); }

void Deployment::begin_migration(const std::string& /*key*/) { unsupported(topology_, "slots"); }

void Deployment::migrate_key(const std::string& /*key*/) { unsupported(topology_, "slots"); }

void Deployment::finish_migration() { unsupported(topology_, "slots"); }

}  // namespace redlock::test
