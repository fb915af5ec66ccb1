// The faults that docs/guarantees.md names, those where a guarantee fails included.

#include "exercise.hpp"

namespace redlock::test {
namespace {

/// Longer than the lease, and shorter than the timeouts between servers.
constexpr auto step = 40s;

/// Servers of the test's own, and a first holder of "job" whose lease is not renewed.
class Fault : public testing::TestWithParam<Topology> {
protected:
    void TearDown() override {
        if (redis) redis->heal();  // Or a cut-off holder's release waits out its timeout.
    }

    void start(DeploymentOptions settings = {}) {
        settings.proxied = settings.settable_clocks = true;
        redis = Deployment::start(GetParam(), settings);
        owners = redis->owners(job_key);
    }

    void start_and_hold(const DeploymentOptions& settings = {}) {
        start(settings);
        first = take(job(fixed(30s)));
        for (const auto* owner : owners) {
            wait_for("every grant", [&] { return !owner->lock_keys().empty(); });
        }
    }

    /// Through a new client.
    Mutex job(const LockOptions& lock = {}) const {
        return redis->client(options).mutex("job", lock);
    }

    void expect_one_holder() const {
        bool granted = false;
        const auto error = error_of([&] { granted = is_free(job()); });
        EXPECT_TRUE(error == Errc{} || error == Errc::unavailable);
        EXPECT_FALSE(granted);
        EXPECT_TRUE(first.held());
    }

    void expect_two_holders_in_token_order() const {
        const auto second = take(job());
        EXPECT_TRUE(first.held());
        EXPECT_GT(second.token(), first.token());
    }

    ClientOptions options = patient();
    std::unique_ptr<Deployment> redis;
    std::vector<Server*> owners;
    Lease first;
};

using AnyFault = Fault;

TEST_P(AnyFault, CrashOfEveryOwnerGrantsNothing) {
    start_and_hold();
    for (auto* owner : owners) owner->kill();
    EXPECT_EQ(error_of([&] { is_free(job()); }), Errc::unavailable);
}

// Each takes two faults: the holder is cut off through the whole of a restart's grace.
TEST_P(AnyFault, RestartWithoutTheHolderKeepsTokenOrder) {
    start_and_hold();
    cut_off_holder(*redis);
    for (auto* owner : owners) owner->restart();
    if (GetParam() == Topology::single || GetParam() == Topology::quorum) {
        return expect_two_holders_in_token_order();
    }
    EXPECT_GT(take(job()).token(), first.token());
}

TEST_P(AnyFault, RestartWithoutTheHolderKeepsExclusionUnderAGraceAsLongAsItsLease) {
    options.grace = 8s;
    start();
    first = take(job(fixed(options.grace)));
    for (const auto* owner : owners) owner->save();
    cut_off_holder(*redis);
    for (auto* owner : owners) owner->restart();
    redis->settle();
    redis->erase(job_key);
    const auto second = take(job());
    EXPECT_FALSE(first.held());
    EXPECT_GT(second.token(), first.token());
}

TEST_P(AnyFault, RestartWithEveryWriteSyncedKeepsTheHolder) {
    start_and_hold({{"appendonly yes", "appendfsync always"}});
    for (auto* owner : owners) owner->restart();
    EXPECT_TRUE(
        eventually([&] { return error_of([&] { EXPECT_FALSE(is_free(job())); }) == Errc{}; }));
    first.release();
    EXPECT_GT(take(job()).token(), first.token());
}

TEST_P(AnyFault, PartitionOfTheHolderEndsItsLeaseBeforeTheNextBegins) {
    start();
    first = take(job(renewed(2s)));
    cut_off_holder(*redis);
    const auto second = take(job());
    EXPECT_FALSE(first.held());
    EXPECT_GT(second.token(), first.token());
}

TEST_P(AnyFault, ClockStepForwardAdmitsASecondHolderInTokenOrder) {
    start_and_hold();
    for (const auto* owner : owners) owner->set_clock(step);
    expect_two_holders_in_token_order();
}

TEST_P(AnyFault, ClockStepBackKeepsTheHolderAndTokenOrder) {
    start_and_hold();
    for (const auto* owner : owners) owner->set_clock(-step);
    expect_one_holder();
    first.release();
    EXPECT_GT(take(job()).token(), first.token());
}

TEST_P(AnyFault, ClockStepBackWithLossOfDataBreaksTokenOrder) {
    start_and_hold();
    cut_off_holder(*redis);
    for (auto* owner : owners) {
        owner->set_clock(-step);
        owner->restart();
    }
    EXPECT_LT(take(job()).token(), first.token());
}

REDLOCK_INSTANTIATE(AnyFault, testing::Values(Topology::single, Topology::quorum,
                                              Topology::sentinel, Topology::cluster));

using QuorumFault = Fault;

TEST_P(QuorumFault, CrashOfAMinorityKeepsTheHolderAndTokenOrder) {
    start_and_hold();
    owners[0]->kill();
    owners[1]->kill();
    expect_one_holder();
    first.release();
    EXPECT_GT(take(job()).token(), first.token());
}

TEST_P(QuorumFault, RestartOfAMajorityKeepsTheHolderOnlyUnderTheGuard) {
    start_and_hold();
    cut_off_holder(*redis);
    for (std::size_t i = 0; i < 3; ++i) owners[i]->restart();
    options.restart_guard = 30s;
    expect_one_holder();
    options.restart_guard = 0s;
    expect_two_holders_in_token_order();
}

TEST_P(QuorumFault, RestartOfAllWithoutTheHolderAdmitsASecondHolderInTokenOrder) {
    options.restart_guard = 30s;
    start_and_hold();
    cut_off_holder(*redis);
    for (auto* owner : owners) owner->restart();
    expect_two_holders_in_token_order();
}

TEST_P(QuorumFault, PartitionIntoChangingMajoritiesKeepsTokenOrderThoughClocksDiffer) {
    start();
    owners[0]->set_clock(step);
    owners[1]->set_clock(step);
    std::uint64_t last = 0;
    for (const std::size_t away : {3U, 0U, 2U, 0U}) {
        redis->heal();
        redis->proxy(away).refuse();
        redis->proxy(away + 1).refuse();
        const auto lease = take(job());
        EXPECT_FALSE(is_free(job()));
        EXPECT_GT(lease.token(), std::exchange(last, lease.token()));
    }
}

TEST_P(QuorumFault, ClockStepAndLossOfKeysOnAMinorityKeepTheHolder) {
    start_and_hold();
    owners[0]->set_clock(step);
    owners[1]->command({"FLUSHALL"});
    expect_one_holder();
}

TEST_P(QuorumFault, ClockStepOnOneServerOfABareMajorityAdmitsASecondHolderInTokenOrder) {
    start();
    redis->proxy(3).refuse();
    redis->proxy(4).refuse();
    first = take(job(fixed(30s)));
    cut_off_holder(*redis);
    redis->proxy(3).refuse(false);
    redis->proxy(4).refuse(false);
    owners[0]->set_clock(step);
    expect_two_holders_in_token_order();
}

REDLOCK_INSTANTIATE(QuorumFault, testing::Values(Topology::quorum));

using ReplicatedFault = Fault;

TEST_P(ReplicatedFault, CrashOfTheMasterKeepsAReplicatedLease) {
    start({{}, false, true, 3s});
    options = Deployment::client_options();
    first = take(job(renewed(60s)));
    redis->await_replication(job_key);
    owners[0]->kill();
    // Nobody asks for this failover: the sentinels or the other masters decide on it.
    ASSERT_TRUE(eventually(
        [&] { return error_of([&] { EXPECT_TRUE(first.extend(90s)); }) == Errc{}; }, 50s));
    expect_one_holder();
    first.release();
    EXPECT_GT(take(job()).token(), first.token());
}

TEST_P(ReplicatedFault, FailoverToASlowClockBreaksTokenOrderUnlessTheGrantWasConfirmed) {
    start();
    redis->replica(job_key).set_clock(-step);
    options.min_replicas = 1;
    const auto confirmed = take(job()).token();
    redis->await_replication(job_key);
    redis->isolate(redis->index_of(*owners[0]));
    options.min_replicas = 0;
    // Its client ends, or that would raise the new master's counter as it repeated the release.
    const auto unconfirmed = take(job()).token();
    owners[0]->kill();
    redis->failover(job_key);
    const auto next = take(job()).token();
    EXPECT_GT(next, confirmed);
    EXPECT_LT(next, unconfirmed);
}

REDLOCK_INSTANTIATE(ReplicatedFault, testing::Values(Topology::sentinel, Topology::cluster));

}  // namespace
}  // namespace redlock::test
