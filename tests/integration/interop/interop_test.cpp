// A peer is another library's process, run with a port and a lock's key. In each turn it reads the
// key "count", pauses and writes it back one higher, so that any overlap with another holder loses
// an update. Once the key "stop" exists, it prints how many turns it took and ends.

#include <atomic>
#include <mutex>
#include <thread>

#include <redlock/redlock.hpp>

#include "support/expectations.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

void contend_with(const std::string& interpreter, const std::string& script) {
    const Server server;
    server.command({"SET", "count", "0"});
    const auto count = [&] { return std::stoi(server.command({"GET", "count"}).text); };
    auto mutex = Client{server.url()}.mutex("job");
    Process peer{
        {interpreter, REDLOCK_TEST_PEERS "/" + script, std::to_string(server.port()), "lock:job"}};

    // Two threads keep the name hot here.
    std::atomic<int> own_turns{0};
    std::atomic<int> last_written{0};
    std::atomic<int> times_regained{0};
    const auto deadline = std::chrono::steady_clock::now() + 120s;
    in_threads(2, [&](std::size_t /*thread*/) {
        while (std::chrono::steady_clock::now() < deadline) {
            const std::unique_lock guard{mutex, deadline};
            if (!guard || times_regained == 3) return;
            const int seen = count();
            std::this_thread::sleep_for(2ms);
            server.command({"SET", "count", std::to_string(seen + 1)});
            if (seen != last_written) ++times_regained;
            last_written = seen + 1;
            ++own_turns;
        }
    });
    EXPECT_EQ(times_regained, 3);
    server.command({"SET", "stop", "1"});
    const int peer_turns = std::stoi(peer.read_all());
    EXPECT_EQ(peer.wait(), 0);
    EXPECT_EQ(count(), own_turns + peer_turns);
    EXPECT_TRUE(eventually([&] { return server.lock_keys("lock:*").empty(); }));
}

TEST(OtherClients, RedisPyTakesTurnsWithAMutex) {
    // The system's interpreter is the one that sees the system's packages.
    const std::string python = "/usr/bin/python3";
    if (run({python, "-c", "import redis"}).status != 0) GTEST_SKIP() << "install python3-redis";
    contend_with(python, "peer.py");
}

TEST(OtherClients, NodeRedlockTakesTurnsWithAMutex) {
    if (read_file(REDLOCK_TEST_PEERS "/node_modules/redlock/package.json").empty()) {
        GTEST_SKIP() << "run npm ci --prefix tests/integration/interop";
    }
    contend_with("node", "peer.js");
}

/// No real Redisson runs here: the tests write and read what it does.
class Redisson : public testing::TestWithParam<Topology> {
protected:
    Redisson() {
        redis.reset();
        options.redisson = true;
    }

    static Client unprefixed(const Deployment& deployment) {
        auto settings = Deployment::client_options();
        settings.key_prefix = "";
        settings.command_timeout = 10s;
        return deployment.client(settings);
    }
    static std::string channel_of(const std::string& name) {
        return "redisson_lock__channel:" + (contains(name, "{") ? name : "{" + name + "}");
    }
    /// Redisson uses sharded channels on a Cluster that has them.
    static bool sharded() {
        return GetParam() == Topology::cluster && Server::major_version() >= 7;
    }

    Deployment& redis = Deployment::shared(GetParam());
    Client client = unprefixed(redis);
    LockOptions options;
    const std::string their_thread = "6f1c1f0e-3b5a-4c1d-9e57-0d2a8b7c4e11:1";
};

TEST_P(Redisson, AHoldIsAHashOfDepthsAndOnlyItsEndIsAnnounced) {
    for (const std::string name : {"job", "{tagged}job"}) {
        auto listener = redis.owners(name).at(0)->admin();
        listener.command({sharded() ? "SSUBSCRIBE" : "SUBSCRIBE", channel_of(name)});
        const auto mark = [&] {
            redis.command(name, {sharded() ? "SPUBLISH" : "PUBLISH", channel_of(name), "mark"});
        };
        const auto next_message = [&] { return listener.receive().strings().at(2); };

        auto silent = client.recursive_mutex(name);
        silent.lock();
        silent.unlock();
        auto mutex = client.recursive_mutex(name, options);
        mutex.lock();
        mutex.lock();
        EXPECT_TRUE(eventually([&] {
            return redis.command(name, {"HVALS", name}).strings() == Command{"2"};
        }));
        EXPECT_GT(redis.command(name, {"PTTL", name}).integer, 0);
        mutex.unlock();
        mark();
        mutex.unlock();
        EXPECT_EQ(next_message(), "mark");
        EXPECT_EQ(next_message(), "0");
    }
}

TEST_P(Redisson, ItsHoldIsRespectedAndItsAnnouncementWakesAWaiter) {
    auto mutex = client.recursive_mutex("job", options);
    const auto& server = *redis.owners("job").at(0);
    const auto has_listener = [&] {
        const Command ask{"PUBSUB", sharded() ? "SHARDNUMSUB" : "NUMSUB", channel_of("job")};
        return server.command(ask).elements.at(1).integer > 0;
    };
    // A waiter that only looked again once a second would need twice this long.
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    for (int round = 0; round < 20; ++round) {
        server.command({"HSET", "job", their_thread, "1"});
        server.command({"PEXPIRE", "job", "60000"});
        in_threads(2, [&](std::size_t thread) {
            if (thread == 0) {
                const std::unique_lock guard{mutex, deadline};
                ASSERT_TRUE(guard.owns_lock());
                EXPECT_EQ(server.command({"HEXISTS", "job", their_thread}).integer, 0);
                return;
            }
            EXPECT_TRUE(eventually(
                [&] { return has_listener() && !client.inspect("job").waiters.empty(); }));
            EXPECT_EQ(server.command({"HKEYS", "job"}).strings(), Command{their_thread});
            server.command({"DEL", "job"});
            server.command({sharded() ? "SPUBLISH" : "PUBLISH", channel_of("job"), "0"});
        });
        ASSERT_FALSE(HasFailure()) << "in round " << round;
    }
}

TEST_P(Redisson, ItsWaitersHearOfAForcedRelease) {
    for (const std::string name : {"job", "{tagged}job"}) {
        auto listener = redis.owners(name).at(0)->admin();
        listener.command({sharded() ? "SSUBSCRIBE" : "SUBSCRIBE", channel_of(name)});
        redis.command(name, {"HSET", name, their_thread, "1"});
        EXPECT_TRUE(client.force_release(name));
        redis.command(name, {sharded() ? "SPUBLISH" : "PUBLISH", channel_of(name), "mark"});
        EXPECT_EQ(listener.receive().strings().at(2), "0");
    }
}

TEST_P(Redisson, TheOptionIsRefusedByOtherKinds) {
    PoolOptions pooled;
    pooled.lock = options;
    for (const auto& make : std::vector<std::function<void()>>{
             [&] { static_cast<void>(client.mutex("job", options)); },
             [&] { static_cast<void>(client.shared_mutex("job", options)); },
             [&] {
                 static_cast<void>(client.multi_mutex({"a", "b"}, options));
             },
             [&] { static_cast<void>(client.semaphore("job", 2, options)); },
             [&] { static_cast<void>(client.pool(pooled)); }}) {
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "needs a recursive_mutex", make));
    }
}

REDLOCK_INSTANTIATE(Redisson, testing::Values(Topology::single, Topology::cluster));

}  // namespace
}  // namespace redlock::test
