#include <array>

#include "exercise.hpp"

namespace redlock::test {
namespace {

class Cluster : public testing::Test {
protected:
    Cluster() { redis.reset(); }

    Server& owner() const { return *redis.owners(job_key).at(0); }
    bool nothing_is_left() const {
        return eventually([&] { return redis.lock_keys().empty(); });
    }

    Deployment& redis = Deployment::shared(Topology::cluster);
    Client alice = redis.client(patient());
    Client bob = redis.client(patient());
};

TEST_F(Cluster, AWrongUrlIsToldTheRightOne) {
    const auto& node = redis.server(0);
    const Server plain;
    const auto advice = "redis+cluster://" + node.address();
    EXPECT_TRUE(fails_with(Errc::misconfigured, advice, [&] {
        take(Client{node.url(), patient()}.mutex("job"));
    }));
    EXPECT_TRUE(fails_with(Errc::misconfigured, advice, [&] {
        Client{"redis://" + node.address() + "/2", patient()}.ping();
    }));
    EXPECT_TRUE(fails_with(Errc::misconfigured, "redis+cluster://", [&] {
        Client::quorum({node.url(), redis.server(1).url(), redis.server(2).url()}, patient())
            .ping();
    }));
    EXPECT_TRUE(fails_with(Errc::misconfigured, plain.url(), [&] {
        Client{"redis+cluster://" + plain.address(), patient()}.ping();
    }));
}

TEST_F(Cluster, ADatabaseThatItLacksIsRefusedByTheServer) {
    const Client client{"redis+cluster://" + redis.server(0).address() + "/2", patient()};
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "cannot select the database",
                           [&] { take(client.mutex("job")); }));
}

TEST(ValkeyCluster, KeepsLocksInTheUrlsDatabase) {
    if (Server::major_version() < 9) GTEST_SKIP() << "this server has one database on a Cluster";
    const auto redis = Deployment::start(Topology::cluster, {{"cluster-databases 3"}});
    const std::string url = "redis+cluster://" + redis->server(0).address();
    const Lease lease = take(Client{url + "/2", patient()}.mutex("job"));
    EXPECT_FALSE(Client(url + "/2", patient()).mutex("job").try_acquire().held());
    EXPECT_TRUE(Client(url, patient()).mutex("job").try_acquire().held());
}

TEST_F(Cluster, OneLiveSeedIsEnoughThoughItIsAReplica) {
    const Port dead;
    const Client client{
        "redis+cluster://" + dead.address() + "," + redis.replica(job_key).address(), patient()};
    use_every_kind(client, bob);
}

TEST_F(Cluster, APartialMapHidesNoMaster) {
    const Server joining{{{"cluster-enabled yes"}}};
    joining.command({"CLUSTER", "ADDSLOTS", "0"});
    const Client client{"redis+cluster://" + redis.server(0).address() + "," + joining.address(),
                        patient()};
    const auto lease = take(client.mutex("job"));
    // Each listing reads the map from the next node.
    for (std::size_t turn = 0; turn <= redis.size(); ++turn) {
        EXPECT_EQ(client.list("job").size(), 1U);
    }
}

TEST_F(Cluster, CommandsGoStraightToTheOwnerAlsoAfterOneRedirection) {
    const auto mutex = alice.mutex("job");
    take(mutex);
    const auto& former = owner();
    redis.reshard(job_key);
    take(mutex);
    former.command({"CONFIG", "RESETSTAT"});
    for (int i = 0; i < 10; ++i) take(mutex);
    EXPECT_EQ(former.info("errorstat_MOVED"), "");
}

TEST_F(Cluster, AMultiMutexSpansEveryMaster) {
    auto lease = take(alice.multi_mutex({"{a}", "{b}", "{c}"}, renewed(3s)));  // One a shard.
    for (const auto* master : redis.masters()) EXPECT_FALSE(master->lock_keys().empty());
    redis.reshard("{a}");
    EXPECT_TRUE(is_renewed(lease.view()));
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    EXPECT_TRUE(nothing_is_left());
}

TEST_F(Cluster, EveryKindIsRenewedAndReleasedInAHalfMigratedSlot) {
    for (const bool moved : {false, true}) {
        SCOPED_TRACE(moved ? "the keys have moved" : "the keys have yet to move");
        auto recursive = alice.recursive_mutex("{slot}recursive", renewed(3s));
        std::unique_lock guard{recursive};
        std::array leases{take(alice.mutex("{slot}mutex", renewed(3s))),
                          take(alice.shared_mutex("{slot}read", renewed(3s)).readers()),
                          take(alice.semaphore("{slot}permit", 2, renewed(3s)))};
        redis.begin_migration("{slot}");
        for (const auto& key : redis.lock_keys()) {
            if (moved) redis.migrate_key(key);
        }
        redis.command_on_masters({"SCRIPT", "FLUSH"});

        EXPECT_TRUE(is_renewed(recursive.lease()));
        guard.unlock();
        for (auto& lease : leases) EXPECT_EQ(lease.release(), ReleaseStatus::released);
        EXPECT_EQ(redis.lock_keys(), std::vector<std::string>{});
        redis.finish_migration();
    }
}

TEST_F(Cluster, AWaiterGetsALockThatWasReleasedDuringAMigration) {
    auto lease = take(alice.mutex("job"));
    auto waiter = queue_for(bob, "job");
    redis.begin_migration(job_key);
    redis.migrate_key(job_key);
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    redis.finish_migration();
    EXPECT_GT(waiter.get().token(), lease.token());
    EXPECT_TRUE(nothing_is_left());
}

TEST_F(Cluster, AnAcquireThatIsToldToTryAgainWaitsForTheMigration) {
    if (Server::is_6_0()) GTEST_SKIP() << "this server does not count its error replies";
    const auto token = take(alice.mutex("job")).token();
    const auto& source = owner();
    source.command({"CONFIG", "RESETSTAT"});
    redis.begin_migration(job_key);
    auto waiter = std::async(std::launch::async, take, bob.mutex("job"));
    EXPECT_TRUE(eventually([&] {
        return !source.info("errorstat_TRYAGAIN").empty() || !source.info("errorstat_ASK").empty();
    }));
    redis.finish_migration();
    EXPECT_GT(waiter.get().token(), token);
}

TEST_F(Cluster, ContendersStayApartAndPromptThroughReshardings) {
    const Contention contention{redis};
    for (int move = 0; move < 3; ++move) {
        ASSERT_TRUE(contention.progresses());
        redis.reshard(job_key);
    }
    EXPECT_TRUE(contention.progresses());
}

TEST_F(Cluster, WakeUpsStayWithinTheirShard) {
    if (Server::major_version() < 7) GTEST_SKIP() << "this server has no sharded pub/sub";
    redis.command_on_masters({"CONFIG", "RESETSTAT"});
    ASSERT_TRUE(Contention{redis}.progresses());
    for (const auto* master : redis.masters()) {
        const auto traffic = master->command({"CLUSTER", "INFO"}).text;
        EXPECT_EQ(field_of(traffic, "cluster_stats_messages_publish_sent"), "");
        EXPECT_EQ(contains(master->command({"INFO", "commandstats"}).text, "cmdstat_spublish"),
                  master == &owner());
    }
}

TEST_F(Cluster, ADeadShardStopsOnlyItsOwnNames) {
    alice.ping();
    owner().kill();
    EXPECT_EQ(error_of([&] { is_free(alice.mutex("job")); }), Errc::unavailable);
    std::string elsewhere = "job";
    while (redis.owners("lock:" + elsewhere).empty()) elsewhere += "s";
    EXPECT_TRUE(is_free(alice.mutex(elsewhere)));
}

}  // namespace
}  // namespace redlock::test
