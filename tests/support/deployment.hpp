#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <redlock/client.hpp>

#include "support/proxy.hpp"
#include "support/server.hpp"

namespace redlock::test {

enum class Topology {
    single,
    quorum,      ///< Five servers.
    tls,         ///< One server.
    least_acl,   ///< One server, whose only user has the rights that the manual asks for.
    sentinel,    ///< A master, a replica and three sentinels.
    cluster,     ///< Three masters with a replica each.
    in_process,  ///< One `redlock::testing::Server`.
};

/// All of real servers that this build can reach.
std::vector<Topology> topologies();
/// The enumerator's name.
std::string to_string(Topology topology);

struct DeploymentOptions {
    /// Lines of redis.conf for every data server.
    std::vector<std::string> config{};
    /// TLS on every link, whatever the topology.
    bool tls = false;
    /// Put a proxy before every data server, for clients and peers alike.
    bool proxied = false;
    /// On Sentinel and Cluster, how long a master may be silent before it is replaced. The
    /// default is so long that only `failover()` replaces one.
    std::chrono::milliseconds failure_timeout{60'000};
    /// Allows `Server::set_clock` on the data servers.
    bool settable_clocks = false;
};

/// Running servers that a `Client` can be pointed at, ready once made. Const members are
/// thread-safe. Members that a topology does not have throw `std::logic_error`.
class Deployment {
public:
    static std::unique_ptr<Deployment> start(Topology topology,
                                             const DeploymentOptions& options = {});
    /// One for each topology, started on first use and stopped at exit. Tests that share it call
    /// `reset()` first.
    static Deployment& shared(Topology topology, bool proxied = false);

    Deployment(const Deployment&) = delete;
    Deployment& operator=(const Deployment&) = delete;
    virtual ~Deployment() = default;

    Topology topology() const { return topology_; }
    /// One URL, or a quorum's five. They carry the login and the authority.
    virtual std::vector<std::string> urls() const = 0;
    /// The defaults without the restart guard, since these servers are young.
    static ClientOptions client_options();
    Client client(const ClientOptions& options = client_options()) const;

    /// The data servers, replicas included.
    std::size_t size() const { return servers_.size(); }
    Server& server(std::size_t index) const { return *servers_.at(index); }
    std::size_t index_of(const Server& server) const;
    /// The responsive servers that take writes.
    virtual std::vector<Server*> masters() const;
    /// Those of them that keep this key: one, or all of a quorum.
    virtual std::vector<Server*> owners(const std::string& key) const;
    /// Runs a command on every owner of the key, and returns the first one's reply.
    Reply command(const std::string& key, const Command& command) const;
    /// Deletes a key so that a renewal cannot refill a quorum's servers behind it.
    void erase(const std::string& key) const;
    void command_on_masters(const Command& command) const;
    /// The keys on any master but token counters and records of recovery, sorted, each once.
    std::vector<std::string> lock_keys(const std::string& pattern = "*") const;

    /// These act on every data server.
    void freeze();
    void thaw();
    void kill_connections() const;
    /// Heals, thaws and revives every server, waits for them to agree, and deletes all keys.
    void reset();

    // With `proxied`:

    /// What everyone reaches a server through.
    Proxy& proxy(std::size_t index) const { return *proxies_.at(index); }
    /// Partitions a server from the other servers and the sentinels. Clients still reach it.
    void isolate(std::size_t index);
    /// Ends `isolate` and every fault set on a proxy.
    void heal();

    // On Sentinel and Cluster:

    /// The replica of the key's master.
    virtual Server& replica(const std::string& key) const;
    /// Waits until that replica has all that its master has now.
    void await_replication(const std::string& key) const;
    /// Promotes that replica, as an operator would, and returns once it is the master. The old
    /// master may be dead. A live one follows the new one.
    virtual void failover(const std::string& key);
    /// Waits until the servers agree on their roles and every replica is in step. All must be up.
    virtual void settle() {}

    // On Sentinel, where the master's name is "main":

    virtual Server& sentinel(std::size_t index) const;

    // On Cluster:

    /// Moves the key's slot to the next master.
    void reshard(const std::string& key);
    /// The same in steps: opens the migration, moves one key of the slot, moves the rest and
    /// closes it. One migration may be open at a time.
    virtual void begin_migration(const std::string& key);
    virtual void migrate_key(const std::string& key);
    virtual void finish_migration();

protected:
    Deployment(Topology topology, DeploymentOptions options);

    /// Waits until no server is so young that it would have a grace for being new.
    void await_first_grace() const;
    /// Starts a data server. With `proxied`, its proxy listens on `front`.
    void add_server(std::vector<std::string> config, Port port = {}, Port front = {});
    /// The port that everyone reaches a server at.
    int public_port(std::size_t index) const;
    std::string public_address(std::size_t index) const;
    /// `rest` follows the "://"; a `variant` is "+sentinel" or "+cluster".
    std::string url(const std::string& variant, const std::string& rest) const;
    /// With `proxied`, gives the connections that a peer opens an address of their own, which is
    /// how `isolate` tells them apart. Servers are the peers from 0, sentinels from `size()`.
    std::string source_config(std::size_t peer) const;
    /// Whether a server is up and not isolated.
    bool reachable(const Server& server) const;
    /// Stops the key's master taking writes until its replica has them all, and returns it. Null
    /// if it cannot be reached. CLIENT UNPAUSE lets it go on.
    Server* pause_master(const std::string& key) const;

    Topology topology_;
    DeploymentOptions options_;
    std::vector<std::unique_ptr<Server>> servers_;
    /// One for each server; on Cluster, then one for each server's bus.
    std::vector<std::unique_ptr<Proxy>> proxies_;
    const Server* isolated_ = nullptr;
};

/// The words of the line of docs/deployments.md that starts so.
Command manual_command(const std::string& start);
/// The text of a file in docs/.
std::string manual_page(const std::string& name);

/// `Deployment::client_options()`, with timeouts that neither a loaded machine nor a reply that a
/// test holds back will reach.
ClientOptions patient();

}  // namespace redlock::test
