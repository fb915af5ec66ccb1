// Wake-ups and hand-overs on servers whose publish/subscribe is not the usual one.

#include "exercise.hpp"

namespace redlock::test {
namespace {

/// Waits until the waiter for "job" listens, and has offered to be handed the lock.
void await_offer(const Server& server) {
    wait_for("an offer", [&] {
        const auto waiters = server.keys("*}waiters:job");
        const auto channels = server.info("pubsub_channels") + server.info("pubsubshard_channels");
        return !waiters.empty() && channels.find_first_not_of('0') != std::string::npos &&
               contains(join(server.command({"HVALS", waiters[0]}).strings(), " "), "redlock1");
    });
}

/// Whether one release of "job" grants it to a waiter, which needs both to use the same channel.
bool hands_over(const Server& owner, const Client& alice, const Client& bob) {
    auto lease = take(alice.mutex("job"));
    auto waiter = queue_for(bob, "job");
    await_offer(owner);
    Admin monitor = owner.admin();
    monitor.command({"MONITOR"});
    lease.release();
    EXPECT_GT(waiter.get().token(), lease.token());
    owner.command({"ECHO", "the end"});
    for (std::string line; !contains(line, "the end"); line = monitor.receive().text) {
        if (contains(line, "PUBLISH\"") && contains(line, "\"=")) return true;
    }
    return false;
}

void expect_working_channels(const Deployment& redis) {
    const auto alice = redis.client(patient());
    const auto bob = redis.client(patient());
    EXPECT_TRUE(eventually([&] { return hands_over(*redis.owners(job_key).at(0), alice, bob); }));
    for (const Finding& finding : alice.diagnose()) {
        if (finding.check != "commands") continue;
        EXPECT_EQ(finding.severity, Severity::ok) << finding.message;
    }
}

// Like Dragonfly, but it does not even say that it is a Cluster node of version 7.
TEST(ClusterChannels, AreShardedWhateverTheServerSaysOfItsVersion) {
    if (Server::major_version() < 7) GTEST_SKIP() << "this server has no sharded pub/sub";
    DeploymentOptions options{{"rename-command PUBLISH \"\"", "rename-command SUBSCRIBE \"\"",
                               "rename-command HELLO \"\""}};
    options.proxied = true;
    const auto redis = Deployment::start(Topology::cluster, options);
    const auto hide_version = [](std::string& chunk) {
        const std::size_t found = chunk.find("redis.REDIS_VERSION");
        if (found != std::string::npos) chunk.replace(found, 7, "redis._");
        return true;
    };
    redis->proxy(redis->index_of(*redis->owners(job_key).at(0)))
        .filter(Flow::requests, hide_version);
    expect_working_channels(*redis);
}

TEST(ClusterChannels, AreOrdinaryWhereTheServerLacksShardedOnes) {
    DeploymentOptions options;
    if (Server::major_version() >= 7) {
        options.config = {"rename-command SPUBLISH \"\"", "rename-command SSUBSCRIBE \"\""};
    }
    expect_working_channels(*Deployment::start(Topology::cluster, options));
}

class PatternSubscriber : public testing::Test {
protected:
    PatternSubscriber() { watcher.command({"PSUBSCRIBE", "*"}); }

    const Server server;
    Admin watcher = server.admin();
    const Client alice{server.url(), patient()};
};

TEST_F(PatternSubscriber, DoesNotStopAHandOver) {
    const Client bob{server.url(), patient()};
    EXPECT_TRUE(eventually([&] { return hands_over(server, alice, bob); }));
}

TEST_F(PatternSubscriber, DoesNotMakeADeadWaiterLookAlive) {
    for (const char* right : {"+pubsub", "-pubsub"}) {
        server.command({"ACL", "SETUSER", "default", right});
        Proxy proxy{server.port()};
        auto lease = take(alice.mutex("job"));
        auto waiter = queue_for(Client{proxy.url(), patient()}, "job");
        await_offer(server);
        proxy.hold(Flow::requests);
        server.command({"CLIENT", "KILL", "TYPE", "pubsub", "USER", "default"});
        lease.release();
        EXPECT_TRUE(server.keys(job_key).empty()) << right;
        proxy.pass();
        EXPECT_GT(waiter.get().token(), lease.token());
        wait_for("the waiter's client to go",
                 [&] { return server.info("pubsub_channels") == "0"; });
    }
}

TEST(CrossSlot, IsUnderstoodBehindAnErr) {
    const Server server;
    Proxy proxy{server.port()};
    const Client client{proxy.url(), patient()};
    take(client.mutex("job"));
    proxy.filter(Flow::replies, [done = std::make_shared<bool>()](std::string& chunk) {
        if (!std::exchange(*done, true)) chunk = "-ERR CROSSSLOT Keys don't hash to one slot\r\n";
        return true;
    });
    take(client.mutex("job"));
    EXPECT_EQ(server.keys("*}token").size(), 2U) << "the second attempt uses the slot's counter";
}

}  // namespace
}  // namespace redlock::test
