#include <array>
#include <deque>
#include <map>
#include <optional>
#include <thread>

#include "exercise.hpp"

namespace redlock::test {
namespace {

class Sentinel : public testing::Test {
protected:
    std::unique_ptr<Deployment> redis = Deployment::start(Topology::sentinel, {{}, false, true});
    std::string url = redis->urls().front();
    Server& first_master = redis->server(0);
    Server& first_replica = redis->server(1);

    /// Whether the client comes to keep its locks on this server.
    static bool moves_to(const Client& client, const Server& server) {
        return eventually([&] {
            const auto lease = take(client.mutex("probe"));
            return !server.keys("lock:probe").empty();
        });
    }
};

TEST_F(Sentinel, ASwitchIsFollowedWhileTheOldMasterStillTakesWrites) {
    const auto client = redis->client(patient());
    client.ping();
    EXPECT_TRUE(eventually([&] {
        return contains(redis->sentinel(0).command({"CLIENT", "LIST"}).text, " sub=1 ");
    }));
    redis->isolate(0);
    redis->failover(job_key);
    EXPECT_TRUE(moves_to(client, first_replica));
    EXPECT_EQ(first_master.info("role"), "master");
}

TEST_F(Sentinel, DeadAndFrozenSentinelsArePassedOver) {
    take(redis->client(patient()).mutex("earlier"));  // It records how many replicas there are.
    redis->sentinel(0).kill();
    redis->sentinel(1).freeze();
    EXPECT_TRUE(moves_to(redis->client(), first_master));
}

TEST_F(Sentinel, ASwitchIsFollowedAfterTheSentinelInUseDies) {
    const auto client = redis->client(patient());
    client.ping();
    redis->sentinel(0).kill();
    redis->isolate(0);
    redis->failover(job_key);
    EXPECT_TRUE(moves_to(client, first_replica));
}

TEST_F(Sentinel, OneThatJoinsLaterTakesOverFromAllThoseOfTheUrl) {
    Port port;
    const auto mention = "\n" + std::to_string(port.number()) + "\r";
    std::atomic<bool> told{false};
    Proxy first{redis->sentinel(0).port()};
    first.filter(Flow::replies, [&](const std::string& chunk) {
        if (contains(chunk, mention)) told = true;
        return true;
    });
    const Client client{"redis+sentinel://" + first.address() + "/main", patient()};
    client.ping();

    const Server newcomer{
        {{"sentinel announce-ip 127.0.0.1",
          "sentinel monitor main 127.0.0.1 " + std::to_string(redis->proxy(0).port()) + " 2"},
         false,
         true},
        std::move(port)};
    ASSERT_TRUE(eventually([&] { return told.load(); }));
    for (std::size_t i = 0; i < 3; ++i) redis->sentinel(i).kill();
    first_replica.command({"REPLICAOF", "NO", "ONE"});
    newcomer.command({"SENTINEL", "REMOVE", "main"});
    newcomer.command(
        {"SENTINEL", "MONITOR", "main", "127.0.0.1", std::to_string(first_replica.port()), "1"});
    EXPECT_TRUE(moves_to(client, first_replica));
}

TEST_F(Sentinel, AFrozenOneIsNotWaitedFor) {
    redis->sentinel(0).freeze();
    auto options = patient();
    options.connect_timeout = options.command_timeout = 10min;
    const Client client{url, options};
    EXPECT_TRUE(moves_to(client, first_master));
    redis->isolate(0);
    redis->failover(job_key);
    EXPECT_TRUE(moves_to(client, first_replica));
}

/// A client that reaches each sentinel through a proxy, which can make it name the replica.
class SentinelsDisagree : public Sentinel {
protected:
    void SetUp() override {
        // The sentinels list each other, which must not lead the client round the proxies.
        for (std::size_t i = 0; i < 3; ++i) {
            const int port = redis->sentinel(i).port();
            front_of_[as_field(port)] = as_field(fronts_.emplace_back(port).port());
        }
        std::vector<std::string> addresses;
        for (std::size_t i = 0; i < 3; ++i) {
            addresses.push_back(fronts_[i].address());
            fronts_[i].filter(Flow::replies, [this, i](std::string& chunk) {
                rewrite(i, chunk);
                return true;
            });
        }
        auto options = patient();
        options.observer = [this](const Event& event) {
            if (contains(event.message, "has moved")) moved = true;
        };
        client_.emplace("redis+sentinel://" + join(addresses, ",") + "/main", options);
        client().ping();
        // Once the first is asked alone, nothing is under way at the others.
        wait_for("the client to be idle",
                 [&] { return answers[0] > std::max<int>(answers[1], answers[2]) + 1; });
    }

    const Client& client() const { return *client_; }

    std::array<std::atomic<bool>, 3> has_switched{};
    std::array<std::atomic<int>, 3> answers{};
    std::atomic<bool> moved{false};

private:
    static std::string as_field(int port) { return "\n" + std::to_string(port) + "\r"; }

    void rewrite(std::size_t sentinel, std::string& chunk) {
        const auto swap = [&](const std::string& from, const std::string& to) {
            if (contains(chunk, from)) chunk.replace(chunk.find(from), from.size(), to);
        };
        const auto old_master = as_field(redis->proxy(0).port());
        const bool names_master = contains(chunk, old_master);
        for (const auto& [port, front] : front_of_) swap(port, front);
        if (has_switched.at(sentinel)) swap(old_master, as_field(redis->proxy(1).port()));
        if (names_master) ++answers.at(sentinel);
    }

    std::map<std::string, std::string> front_of_;
    std::deque<Proxy> fronts_;
    std::optional<Client> client_;
};

// The sentinel that leads a failover names the new master some time before the others do.
TEST_F(SentinelsDisagree, AnIdleClientFollowsASwitchThatMostOfThemLearnLate) {
    const int second = answers[1];
    const int third = answers[2];
    has_switched[0] = true;
    ASSERT_TRUE(eventually([&] { return answers[1] > second && answers[2] > third; }));
    EXPECT_FALSE(moved);
    has_switched[1] = has_switched[2] = true;
    EXPECT_TRUE(eventually([&] { return moved.load(); }));
}

TEST_F(SentinelsDisagree, AWatchFollowsASwitchThatTheOneInUseHasMissed) {
    const Watch watch = client().watch("job", [](const LockInfo&) {});
    has_switched[1] = has_switched[2] = true;
    EXPECT_TRUE(eventually([&] { return moved.load(); }));
}

class LateProvider : public Sentinel, public ::testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(Throwing, LateProvider, ::testing::Bool());

TEST_P(LateProvider, ItsAnswerCountsForNoOtherServer) {
    const auto old_address = redis->proxy(0).address();
    std::once_flag first_ask;
    std::promise<void> asked;
    std::promise<void> moved;
    first_replica.command({"ACL", "SETUSER", "new", "on", "nopass", "~*", "+@all"});
    auto options = patient();
    options.connect_timeout = 3 * patience;
    options.credentials_for = [&, late = moved.get_future().share()](const std::string& server) {
        if (server != old_address) return Credentials{"new", "new"};
        std::call_once(first_ask, [&] { asked.set_value(); });
        late.wait_for(3 * patience);
        if (GetParam()) throw std::runtime_error{"no login for the old master"};
        return Credentials{"old", "old"};
    };
    std::promise<void> left;
    options.observer = [&, seen = false](const Event& event) mutable {
        if (contains(event.message, "has moved") && !std::exchange(seen, true)) left.set_value();
    };
    // Its wait spans the failover and the new master's grace.
    auto waiter = std::async(std::launch::async, [mutex = redis->client(options).mutex("job")] {
        return mutex.try_acquire_for(4 * patience);
    });
    asked.get_future().wait();
    redis->failover(job_key);
    EXPECT_EQ(left.get_future().wait_for(patience), std::future_status::ready);
    // Time for the client to start on the new master. If it has not, the test is merely weaker.
    std::this_thread::sleep_for(300ms);
    moved.set_value();
    EXPECT_TRUE(waiter.get().held());
    EXPECT_TRUE(first_replica.command({"ACL", "LOG"}).elements.empty());
}

TEST_F(Sentinel, WithEverySentinelDeadOnlyNewClientsFail) {
    const auto client = redis->client(patient());
    const auto lease = take(client.mutex("job", renewed(3s)));
    for (std::size_t i = 0; i < 3; ++i) redis->sentinel(i).kill();
    redis->kill_connections();
    EXPECT_TRUE(is_renewed(lease.view()));
    EXPECT_TRUE(fails_with(Errc::unavailable, "sentinel", [&] { redis->client().ping(); }));
}

TEST_F(Sentinel, ANamedMasterThatIsAReplicaIsAnOutage) {
    const Port nobody;
    first_master.command({"REPLICAOF", "127.0.0.1", std::to_string(nobody.number())});
    first_master.command({"CONFIG", "SET", "replica-read-only", "no"});
    const auto mutex = redis->client(patient()).mutex("job");
    EXPECT_TRUE(fails_with(Errc::unavailable, "replica", [&] { is_free(mutex); }));
    EXPECT_TRUE(first_master.keys().empty());
    first_master.command({"REPLICAOF", "NO", "ONE"});
    EXPECT_TRUE(take(mutex).held());
}

TEST_F(Sentinel, SentinelsAndMasterHaveTheirOwnLogins) {
    if (Server::is_6_0()) GTEST_SKIP() << "these sentinels have no users";
    for (std::size_t i = 0; i < 3; ++i) {
        redis->sentinel(i).command({"ACL", "SETUSER", "default", "off"});
        redis->sentinel(i).command(manual_command("ACL SETUSER watcher"));
    }
    first_master.command({"ACL", "SETUSER", "default", "resetpass", ">master"});
    url.insert(url.find("127"), ":master@");
    auto options = patient();
    EXPECT_TRUE(fails_with(Errc::auth, "sentinel_credentials", [&] {
        Client{url, options}.ping();
    }));
    EXPECT_TRUE(is_free(
        Client{url + "?sentinel_user=watcher&sentinel_password=secret", options}.mutex("job")));
    options.sentinel_credentials = {"watcher", "secret"};
    EXPECT_TRUE(is_free(Client{url, options}.mutex("job")));
}

TEST_F(Sentinel, TheDatabaseFollowsTheMastersName) {
    const auto lease = take(Client{url + "/3", patient()}.mutex("job"));
    auto admin = first_master.admin();
    admin.command({"SELECT", "3"});
    EXPECT_EQ(admin.command({"EXISTS", job_key}).integer, 1);
}

TEST_F(Sentinel, AWrongUrlIsToldTheRightOne) {
    const auto refuses = [](const std::string& wrong, const std::string& advice) {
        return fails_with(Errc::misconfigured, advice, [&] {
            take(Client{wrong, patient()}.mutex("job"));
        });
    };
    EXPECT_TRUE(refuses(url + "ly", "mainly"));
    EXPECT_TRUE(
        refuses(redis->sentinel(0).url(), "redis+sentinel://" + redis->sentinel(0).address()));
    EXPECT_TRUE(
        refuses("redis+sentinel://" + first_master.address() + "/main", first_master.url()));
    EXPECT_TRUE(refuses(first_replica.url(), "replica"));
}

}  // namespace
}  // namespace redlock::test
