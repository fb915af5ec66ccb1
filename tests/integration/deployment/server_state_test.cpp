#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <filesystem>
#include <set>
#include <thread>

#include "exercise.hpp"

namespace redlock::test {
namespace {

using namespace std::string_literals;

std::vector<std::string> numbered(std::size_t first, std::size_t count) {
    std::vector<std::string> names(count);
    for (std::size_t i = 0; i < count; ++i) names[i] = "name" + std::to_string(first + i);
    return names;
}

class Everywhere : public testing::TestWithParam<Topology> {
protected:
    Everywhere() { redis.reset(); }
    ~Everywhere() override { limit_memory("0"); }

    void limit_memory(const std::string& bytes) const {
        redis.command_on_masters({"CONFIG", "SET", "maxmemory", bytes});
    }
    /// One of each kind that has a script of its own and gives leases.
    std::array<Acquirable, 4> kinds(const LockOptions& options) const {
        return {alice.mutex("mutex", options), alice.shared_mutex("read", options).readers(),
                alice.semaphore("permit", 2, options), alice.multi_mutex({"a", "b"}, options)};
    }
    std::vector<Lease> take_every_kind(const LockOptions& options) const {
        std::vector<Lease> leases;
        for (const auto& lock : kinds(options)) leases.push_back(take(lock));
        return leases;
    }
    bool nothing_is_left() const {
        return eventually([&] { return redis.lock_keys().empty(); }, 10s);
    }

    Deployment& redis = Deployment::shared(GetParam());
    Client alice = redis.client(patient());
    Client bob = redis.client(patient());
};

TEST_P(Everywhere, FlushedScriptsAreSentAgain) {
    for (auto& lease : take_every_kind({})) EXPECT_TRUE(lease.extend(40s));
    const auto flush = [&] { redis.command_on_masters({"SCRIPT", "FLUSH"}); };
    for (const auto& lock : kinds({})) {
        flush();
        auto lease = lock.try_acquire();
        flush();
        EXPECT_TRUE(lease.extend(60s));
        flush();
        EXPECT_EQ(lease.release(), ReleaseStatus::released);
    }
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Everywhere, ANameIsOnlyEverData) {
    const std::vector<std::string> names{"{a}b",
                                         "a{}b",
                                         "}{",
                                         "{",
                                         "{{a}}",
                                         " two words ",
                                         "%s%n%d",
                                         "nul\0byte"s,
                                         "nul\0"s,
                                         "\xC3\xA9\xE9\x94\x81",
                                         "\xFF\xFE",
                                         "*",
                                         "a\r\nFLUSHALL\r\n",
                                         "\"]]') --",
                                         std::string(1024, 'x')};
    for (const auto& name : names) {
        SCOPED_TRACE(testing::PrintToString(name));
        auto lease = take(alice.mutex(name));
        const std::string key = "lock:" + name;
        EXPECT_TRUE(eventually([&] { return redis.command(key, {"EXISTS", key}).integer == 1; }));
        EXPECT_FALSE(bob.semaphore(name, 2).try_acquire_for(5ms).held());
        EXPECT_EQ(bob.inspect(name).kind, LockKind::mutex);
        EXPECT_EQ(lease.release(), ReleaseStatus::released);
    }
    auto all = take(alice.multi_mutex(names));
    EXPECT_EQ(bob.list().size(), names.size());
    all.release();
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Everywhere, AFullServerRenewsAndReleasesButGrantsNothing) {
    auto leases = take_every_kind(renewed(3s));
    auto recursive = alice.recursive_mutex("recursive", renewed(3s));
    std::unique_lock guard{recursive};
    limit_memory("1");

    EXPECT_TRUE(fails_with(Errc::server, "memory", [&] { take(bob.mutex("job")); }));
    EXPECT_TRUE(fails_with(Errc::server, "memory", [&] { take(bob.semaphore("job", 2)); }));
    EXPECT_TRUE(is_renewed(recursive.lease()));
    guard.unlock();
    for (auto& lease : leases) {
        EXPECT_TRUE(lease.extend(60s));
        EXPECT_EQ(lease.release(), ReleaseStatus::released);
    }
    EXPECT_TRUE(nothing_is_left());
}

REDLOCK_INSTANTIATE(Everywhere, testing::ValuesIn(topologies()));

/// Locks that many names once, and returns how many keys that leaves.
long long keys_left_by(std::size_t names, Topology topology) {
    auto& redis = Deployment::shared(topology);
    redis.reset();
    const auto client = redis.client(patient());
    const auto first_token = take(client.mutex("name0")).token();
    constexpr std::size_t batch = 1000;
    for (std::size_t first = 0; first < names; first += batch) {
        EXPECT_EQ(client.pool().warm(numbered(first, batch)), batch);
    }
    EXPECT_GT(take(client.mutex("name0")).token(), first_token);
    EXPECT_TRUE(eventually([&] { return redis.lock_keys().empty(); }));
    long long keys = 0;
    for (const auto* master : redis.masters()) keys += master->command({"DBSIZE"}).integer;
    return keys;
}

TEST(ManyNames, LeaveOneCounterAndTheRecordOfItsLifeOnAServer) {
    EXPECT_EQ(keys_left_by(100'000, Topology::single), 2);
}

TEST(ManyNames, LeaveAtMostOneCounterASlotOnACluster) {
    EXPECT_LE(keys_left_by(20'000, Topology::cluster), 16'384);
}

// Such a proxy is played by a Cluster of one node, which refuses commands that span slots, behind
// a filter that makes it pass for a plain server.
TEST(SlotEnforcingProxy, AThousandNamesAreAllRenewed) {
    const Server node{{{"cluster-enabled yes"}}};
    Command claim{"CLUSTER", "ADDSLOTS"};
    for (int slot = 0; slot < 16'384; ++slot) claim.push_back(std::to_string(slot));
    node.command(claim);
    wait_for("the node to serve", [&] {
        return !node.admin().try_command({"GET", "key"}).is_error();
    });
    Proxy proxy{node.port()};
    proxy.filter(Flow::replies, [](std::string& chunk) {
        const std::string mode = "$7\r\ncluster\r\n";
        if (contains(chunk, mode))
            chunk.replace(chunk.find(mode), mode.size(), "$10\r\nstandalone\r\n");
        return true;
    });

    const Client client{proxy.url(), patient()};
    std::vector<Lease> leases;
    for (const auto& name : numbered(0, 1000))
        leases.push_back(take(client.mutex(name, renewed(6s))));
    EXPECT_TRUE(is_renewed(leases.back().view()));
    for (auto& lease : leases) ASSERT_EQ(lease.release(), ReleaseStatus::released);
    use_every_kind(client, Client{proxy.url(), patient()});
}

/// Options whose observer counts the reports that a server is down.
ClientOptions counting_outages(std::atomic<int>& outages) {
    auto options = patient();
    options.observer = [&outages](const Event& event) {
        if (event.type == EventType::server_down) ++outages;
    };
    return options;
}

TEST(IdleConnection, ThatTheServerClosesIsNoOutage) {
    const Server server{{{"timeout 2"}}};
    const Proxy proxy{server.port()};
    std::atomic<int> outages{0};
    {
        const auto mutex = Client{proxy.url(), counting_outages(outages)}.mutex("job");
        EXPECT_TRUE(is_free(mutex));
        ASSERT_TRUE(eventually([&] { return proxy.accepted() > 1; }));
        EXPECT_TRUE(is_free(mutex));
    }
    EXPECT_EQ(outages, 0);
}

TEST(IdleConnection, ToAServerThatDiesIsAnOutage) {
    Server server;
    std::atomic<int> outages{0};
    const Client client{server.url(), counting_outages(outages)};
    client.ping();
    std::this_thread::sleep_for(1s);
    server.kill();
    EXPECT_TRUE(eventually([&] { return outages == 1; }));
}

// These clients hold nothing: the heartbeat keeps a holder's connection from standing idle.
TEST(IdleConnection, ThatAFirewallDropsFailsNoCall) {
    const std::array<Server, 3> servers{Server{}, Server{}, Server{}};
    // New connections get a way round the firewall, which then swallows the old ones' bytes.
    std::deque<Proxy> firewalls;
    std::deque<Proxy> fronts;
    std::vector<std::string> urls;
    urls.reserve(servers.size());
    for (const auto& server : servers) {
        urls.push_back(fronts.emplace_back(firewalls.emplace_back(server.port()).port()).url());
    }
    std::atomic<int> outages{0};
    auto options = counting_outages(outages);
    options.command_timeout = 2s;
    {
        const std::vector clients{Client{urls[0], options}, Client::quorum(urls, options)};
        for (const auto& client : clients) client.ping();
        std::this_thread::sleep_for(1s);
        for (std::size_t i = 0; i < servers.size(); ++i) {
            fronts[i].retarget(servers.at(i).port());
            firewalls[i].drop(Flow::both);
        }
        in_threads(clients.size(), [&](std::size_t i) {
            EXPECT_TRUE(is_free(clients[i].mutex(std::to_string(i))));
        });
    }
    EXPECT_EQ(outages, 0);
}

/// The number of this process's threads ("task") or descriptors ("fd").
std::ptrdiff_t count_own(const std::string& what) {
    return std::distance(std::filesystem::directory_iterator{"/proc/self/" + what}, {});
}

TEST(Fork, AClientThatWasNotUsedYetServesParentAndChildren) {
    const Server server;
    const auto before = std::pair{count_own("task"), count_own("fd")};
    const Client client{server.url(), patient()};
    const auto pool = client.pool();
    const std::vector<Acquirable> locks{client.mutex("0"), pool.mutex("1"),
                                        client.multi_mutex({"2"})};
    static_cast<void>(client.semaphore("unused", 2));
    static_cast<void>(client.pool().size());
    ASSERT_EQ(std::pair(count_own("task"), count_own("fd")), before);

    for (std::size_t i = 0; i < 2; ++i) {
        const pid_t child = fork();
        // It ends while it holds the lock, so that the key stays to be looked at.
        if (child == 0) {
            error_of([&] { _exit(take(locks[i]).held() ? 0 : 1); });
            _exit(2);
        }
        int status = -1;
        ASSERT_EQ(waitpid(child, &status, 0), child);
        EXPECT_EQ(status, 0);
    }
    const auto lease = take(locks[2]);
    EXPECT_FALSE(is_free(locks[0]));
    std::set<std::string> ids;
    std::set<std::string> processes;
    for (const auto& key : server.lock_keys()) {
        const auto owner = split(server.command({"GET", key}).text, ' ');
        ids.insert(split(owner.at(1), ':').at(0));
        processes.insert(owner.at(3));
    }
    EXPECT_EQ(ids.size(), 3U);
    EXPECT_EQ(processes.size(), 3U);
}

TEST(UnusedClient, StaysClosed) {
    const Server server;
    const Client client{server.url(), patient()};
    client.close();
    EXPECT_EQ(error_of([&] { is_free(client.mutex("job")); }), Errc::cancelled);
}

}  // namespace
}  // namespace redlock::test
