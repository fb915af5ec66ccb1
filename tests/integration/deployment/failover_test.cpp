#include "exercise.hpp"

namespace redlock::test {
namespace {

class Failover : public testing::TestWithParam<Topology> {
protected:
    Failover() {
        redis.reset();
        take(redis.client(patient()).mutex("job"));  // An earlier test may have left a grace.
    }

    Server& master() const { return *redis.owners(job_key).at(0); }
    void isolate_master() { redis.isolate(redis.index_of(master())); }
    /// WAIT gets half of the command timeout.
    Client careful_client(std::chrono::milliseconds command_timeout = 10s) const {
        auto options = patient();
        options.min_replicas = 1;
        options.command_timeout = command_timeout;
        return redis.client(options);
    }

    Deployment& redis = Deployment::shared(GetParam(), true);
};

TEST_P(Failover, ADemotedMasterIsLeftAndItsLeasesAndWaitersCarryOn) {
    auto lease = take(redis.client(patient()).mutex("job", renewed(9s)));
    auto waiter = queue_for(redis.client(patient()), "job");
    const auto& old = master();
    redis.failover(job_key);
    EXPECT_EQ(old.info("role"), "slave");
    EXPECT_TRUE(is_renewed(lease.view()));
    EXPECT_EQ(waiter.wait_for(0s), std::future_status::timeout);
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    EXPECT_GT(waiter.get().token(), lease.token());
}

TEST_P(Failover, AFrozenMasterIsLeft) {
    const auto client = redis.client();
    const auto lease = take(client.mutex("job"));
    redis.await_replication(job_key);
    master().freeze();
    redis.failover(job_key);
    EXPECT_TRUE(
        eventually([&] { return error_of([&] { EXPECT_TRUE(lease.extend(90s)); }) == Errc{}; }));
    EXPECT_GT(redis.command(job_key, {"PTTL", job_key}).integer, 60'000);
}

TEST_P(Failover, ContendersStayApartAndPromptThroughAPlannedOne) {
    if (Server::is_6_0()) GTEST_SKIP() << "this server cannot pause writes alone";
    const Contention contention{redis};
    ASSERT_TRUE(contention.progresses());
    redis.failover(job_key);
    EXPECT_TRUE(contention.progresses());
}

TEST_P(Failover, WithMinReplicasAGrantSurvives) {
    const auto lease = take(careful_client().mutex("job", fixed(30s)));
    EXPECT_EQ(redis.replica(job_key).lock_keys(), std::vector{job_key});
    master().kill();
    redis.failover(job_key);
    const auto rival = careful_client().mutex("job");
    EXPECT_TRUE(
        eventually([&] { return error_of([&] { EXPECT_FALSE(is_free(rival)); }) == Errc{}; }));
}

TEST_P(Failover, WithMinReplicasAGrantWaitsForTheReplica) {
    isolate_master();
    auto grant = std::async(std::launch::async, take, careful_client().mutex("job"));
    EXPECT_TRUE(eventually([&] { return master().info("blocked_clients") == "1"; }));
    EXPECT_EQ(grant.wait_for(0s), std::future_status::timeout);
    redis.heal();
    EXPECT_TRUE(grant.get().held());
}

TEST_P(Failover, WithMinReplicasACutOffMasterGrantsNothing) {
    const auto client = careful_client(1s);
    isolate_master();
    const std::vector<Acquirable> locks{client.mutex("job"), client.semaphore("job", 2),
                                        client.shared_mutex("job").readers()};
    for (const auto& lock : locks) {
        EXPECT_TRUE(fails_with(Errc::unavailable, "", [&] { is_free(lock); }));
        EXPECT_TRUE(eventually([&] { return master().lock_keys().empty(); }));
    }
    // A retry that finds its own key must not count that as confirmed.
    EXPECT_TRUE(fails_with(Errc::unavailable, "",
                           [&] { static_cast<void>(locks[0].try_acquire_for(1500ms)); }));
}

TEST_P(Failover, WithMinReplicasACutOffMasterRenewsNothing) {
    const auto lease = take(careful_client(1s).mutex("job", renewed(3s)));
    isolate_master();
    EXPECT_TRUE(eventually([&] { return !lease.held(); }));
}

TEST_P(Failover, MoreReplicasThanThereAreIsAnErrorThatSaysSo) {
    auto options = patient();
    options.min_replicas = 2;
    options.command_timeout = 2s;
    EXPECT_TRUE(fails_with(Errc::unavailable, "min_replicas",
                           [&] { is_free(redis.client(options).mutex("job")); }));
}

REDLOCK_INSTANTIATE(Failover, testing::Values(Topology::sentinel, Topology::cluster));

TEST(ReadsWhenDown, AMasterThatIsCutOffIsLeft) {
    const auto redis = Deployment::start(Topology::cluster,
                                         {{"cluster-allow-reads-when-down yes"}, false, true, 2s});
    const auto mutex = redis->client(patient()).mutex("job");
    take(mutex);
    redis->await_replication(job_key);
    const auto& old = *redis->owners(job_key).at(0);
    const auto& next = redis->replica(job_key);
    redis->isolate(redis->index_of(old));
    wait_for("the master to give up", [&] {
        return contains(old.command({"CLUSTER", "INFO"}).text, "cluster_state:fail");
    });
    const auto lease = take(mutex);
    EXPECT_EQ(next.keys(job_key).size(), 1U);
}

// A managed service keeps one address, and points it at whichever server is the master.
TEST(ManagedFailover, AnOpenConnectionToTheDemotedMasterIsReplaced) {
    const Server old;
    const Server next{{{"replicaof 127.0.0.1 " + std::to_string(old.port())}}};
    Proxy address{old.port()};
    const Client client{address.url(), patient()};
    auto lease = take(client.mutex("job", renewed(6s)));
    wait_for("the replica to have the lock", [&] { return !next.lock_keys().empty(); });

    next.command({"REPLICAOF", "NO", "ONE"});
    address.retarget(next.port());
    old.command({"REPLICAOF", "127.0.0.1", std::to_string(next.port())});
    EXPECT_TRUE(is_renewed(lease.view()));
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    EXPECT_TRUE(next.lock_keys().empty());
}

}  // namespace
}  // namespace redlock::test
