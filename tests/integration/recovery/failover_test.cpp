// A replica takes over without its master's latest writes.

#include <thread>

#include "stage.hpp"

namespace redlock::test {
namespace {

using Promotion = Stage;

TEST_P(Promotion, KeepsEveryKindThatTheReplicaLacksAndFreesWhatItMissedTheReleaseOf) {
    const Client earlier = new_rival();
    Server& master = *redis->owners(key).at(0);
    {
        const auto replaced = hold_each_kind(earlier);
        const auto released = hold_each_kind(earlier, "released");
        redis->await_replication(key);
        redis->isolate(redis->index_of(master));
    }
    auto holds = hold_each_kind(holder);
    crash_and_fail_over(master);

    const Client rival = new_rival();
    expect_kept(holds, rival);
    for (const Kind kind : kinds()) {
        EXPECT_NO_THROW(lock(rival, kind, "released").take()) << to_string(kind);
    }
}

TEST_P(Promotion, FreesALockThatWasReleasedOnTheOldMasterAfterIt) {
    Server& master = *redis->owners(key).at(0);
    Server& replica = redis->replica(key);
    Lease lease = take(holder.mutex("{stage}a", lasting()));
    redis->await_replication(key);
    redis->isolate(redis->index_of(master));
    leash.pull();
    if (redis->topology() == Topology::sentinel) replica.command({"REPLICAOF", "NO", "ONE"});
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    ASSERT_FALSE(replica.lock_keys().empty());
    if (redis->topology() == Topology::sentinel) {
        // The sentinels learn of it late, as they may of any promotion.
        for (std::size_t i = 0; i < 3; ++i) {
            const auto port = std::to_string(redis->proxy(redis->index_of(replica)).port());
            redis->sentinel(i).command({"SENTINEL", "REMOVE", "main"});
            redis->sentinel(i).command({"SENTINEL", "MONITOR", "main", "127.0.0.1", port, "2"});
        }
    } else {
        crash_and_fail_over(master);
    }
    leash.let_go();
    EXPECT_TRUE(eventually([&] { return replica.lock_keys().empty(); }));
}

INSTANTIATE_TEST_SUITE_P(, Promotion,
                         testing::ValuesIn(settings({Topology::sentinel, Topology::cluster})),
                         setting_name);

using SentinelPromotion = Stage;

TEST_P(SentinelPromotion, TheReplacedMasterIsNotUsedWhenItComesBackEmpty) {
    if (Server::is_6_0()) GTEST_SKIP() << "these sentinels have no users";
    const auto let_holder_ask = [&](const char* state) {
        for (std::size_t i = 0; i < 3; ++i) {
            redis->sentinel(i).command(
                {"ACL", "SETUSER", "holder", state, ">secret", "&*", "+@all"});
            redis->sentinel(i).command({"CLIENT", "KILL", "USER", "holder"});
        }
    };
    let_holder_ask("on");
    ClientOptions options = options_of("holder");
    options.sentinel_credentials = options.credentials;
    options.grace = 2min;  // So the holder can wait for the sentinels, however slow the test.
    const Lease lease = take(client(options).mutex("{stage}a", lasting()));

    // The holder hears nothing of the failover, and so dials the address that it knows.
    let_holder_ask("off");
    Server& old_master = redis->server(0);
    redis->await_replication(key);
    crash_and_fail_over(old_master);
    redis->isolate(0);
    old_master.restart();
    wait_for("the holder's check", [&] { return !old_master.keys("*}life").empty(); });
    let_holder_ask("on");
    redis->sentinel(0).freeze();

    EXPECT_TRUE(
        eventually([&] { return error_of([&] { EXPECT_TRUE(lease.extend(1h)); }) == Errc{}; }));
    EXPECT_GT(redis->server(1).command({"PTTL", "lock:{stage}a"}).integer, 3'000'000);
    EXPECT_TRUE(old_master.lock_keys().empty());
}

TEST_P(SentinelPromotion, AnIdleClientKeepsItsConnectionsToTheSentinelsWhileTheMasterIsDown) {
    std::vector<std::unique_ptr<Proxy>> proxies;
    std::vector<std::string> addresses;
    for (std::size_t i = 0; i < 3; ++i) {
        proxies.push_back(std::make_unique<Proxy>(redis->sentinel(i).port()));
        addresses.push_back(proxies.back()->address());
    }
    const Client idle{"redis+sentinel://" + join(addresses, ",") + "/main", options_of("rival")};
    idle.ping();
    redis->server(0).kill();
    const auto before = proxies[1]->received(Flow::requests);
    ASSERT_TRUE(eventually([&] { return proxies[1]->received(Flow::requests) > before + 300; }));
    for (const auto& proxy : proxies) EXPECT_LE(proxy->accepted(), 2U);
}

INSTANTIATE_TEST_SUITE_P(, SentinelPromotion, testing::ValuesIn(settings({Topology::sentinel})),
                         setting_name);

using ClusterPromotion = Stage;

TEST_P(ClusterPromotion, AShardThatHasFailedOverTwiceIsReportedAsUp) {
    const Lease lease = take(holder.mutex("{stage}a", lasting()));
    // Nothing is asked of the shard in between but by the client itself.
    const Events idle_events;
    const Client idle = client(idle_events.watching(options_of("rival")));
    take(idle.mutex("{stage}b", fixed(1s)));
    for (std::size_t turn = 1; turn <= 2; ++turn) {
        Server& master = *redis->owners(key).at(0);
        redis->await_replication(key);
        crash_and_fail_over(master);
        EXPECT_TRUE(eventually([&] {
            return idle_events.count(EventType::server_down, "") >= turn &&
                   idle_events.about("").back().type != EventType::server_down;
        }));
        master.restart();
        redis->settle();
    }
    EXPECT_TRUE(
        eventually([&] { return error_of([&] { EXPECT_TRUE(lease.extend(1h)); }) == Errc{}; }));
}

TEST_P(ClusterPromotion, AnIdleClientsFirstTryFindsTheSlotsOfANodeThatWasRemoved) {
    ClientOptions options = options_of("holder");
    options.grace = 0s;  // Or the try would meet the heir's.
    const Mutex mutex = client(options).mutex("{stage}a", fixed(1s));
    const auto token = take(mutex).token();
    Server& removed = *redis->owners(key).at(0);
    Server& heir = redis->replica(key);
    redis->failover(key);
    removed.command({"CLUSTER", "RESET", "HARD"});
    redis->isolate(redis->index_of(removed));

    EXPECT_GT(mutex.try_acquire().token(), token);
    EXPECT_EQ(heir.info("role"), "master");
}

TEST_P(ClusterPromotion, AnIdleClientsFirstTryIsConfirmedThoughMostMastersItKnewWereRemoved) {
    const auto token = take(holder.mutex("{stage}a")).token();
    ClientOptions options = options_of("rival");
    options.grace = 1s;
    const Client idle = client(options);
    idle.ping();
    const Server* const staying = redis->owners(key).at(0);
    std::vector<Server*> removed;
    for (const std::string one_a_shard : {"{a}", "{b}", "{c}"}) {
        Server* const master = redis->owners(one_a_shard).at(0);
        if (master == staying) continue;
        redis->failover(one_a_shard);
        removed.push_back(master);
    }
    for (const Server* node : removed) {
        node->command({"CLUSTER", "RESET", "HARD"});
        // Gossip can give such a node a part of the map. This is refused if it has done so.
        node->admin().try_command({"CLUSTER", "ADDSLOTS", "0"});
    }
    redis->replica(key).kill();                  // Or it would confirm its master.
    std::this_thread::sleep_for(options.grace);  // An earlier confirmation no longer counts.

    EXPECT_GT(idle.mutex("{stage}a").try_acquire().token(), token);
}

TEST_P(ClusterPromotion, TheSubscriptionsOfAClientThatNoLongerWaitsEnd) {
    const Lease held = take(holder.mutex("{stage}a"));
    const Client waiter = new_rival();
    const Server& master = *redis->owners(key).at(0);
    const auto channels = [&] {
        return master
            .command({"PUBSUB", Server::major_version() >= 7 ? "SHARDCHANNELS" : "CHANNELS"})
            .elements.size();
    };
    {
        const auto pending =
            waiter.mutex("{stage}a").async_acquire(patience, [](const AcquireResult&) {});
        ASSERT_TRUE(eventually([&] { return channels() == 1; }));
    }
    wait_for(
        "the subscription to end", [&] { return channels() == 0; }, 3 * patience);
}

INSTANTIATE_TEST_SUITE_P(, ClusterPromotion, testing::Values(Setting{Topology::cluster}),
                         setting_name);

using ClusterFailback = Stage;

TEST_P(ClusterFailback, AnIdleClientNoticesThatItsMasterWasAReplicaMeanwhile) {
    const Mutex idle = new_rival().mutex("{stage}a");
    take(idle);
    redis->failover(key);
    redis->settle();
    take(holder.mutex("{stage}earlier"));  // It waits out a grace.
    redis->await_replication(key);

    Server& second_master = *redis->owners(key).at(0);
    redis->isolate(redis->index_of(second_master));
    const Lease lease = take(holder.mutex("{stage}a", lasting()));
    leash.pull();
    crash_and_fail_over(second_master);
    bool granted = false;
    error_of([&] { granted = is_free(idle); });
    EXPECT_FALSE(granted);
}

INSTANTIATE_TEST_SUITE_P(, ClusterFailback, testing::ValuesIn(settings({Topology::cluster})),
                         setting_name);

}  // namespace
}  // namespace redlock::test
