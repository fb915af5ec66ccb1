// A job that ran is not run again after a restart or a failover.

#include "stage.hpp"

namespace redlock::test {
namespace {

constexpr std::chrono::milliseconds year = 24h * 366;

void no_work(const Lease&) {}

using JobRestart = Stage;

TEST_P(JobRestart, DuringTheRunDoesNotKeepItsEndFromBeingRecorded) {
    const auto once = [](const Client& node) {
        return node.once_for("{stage}once", 1h, OnCrash::retry);
    };
    const auto yearly = [](const Client& node) {
        return node.once_per_period("{stage}period", year, OnCrash::retry);
    };
    Lease first = take(once(holder));
    Lease second = take(yearly(holder));
    // The holder is back only after the grace, when another has had a lock.
    leash.pull();
    restart_owners();
    const Client rival = new_rival();
    take(rival.mutex("{stage}free"));
    leash.let_go();
    first.release();
    second.release();
    ASSERT_TRUE(eventually([&] {
        return rival.inspect("{stage}once").done_for && rival.inspect("{stage}period").done_for;
    }));
    EXPECT_EQ(once(rival).run(patience, no_work), JobOutcome::done);
    EXPECT_EQ(yearly(rival).run(patience, no_work), JobOutcome::done);
}

INSTANTIATE_TEST_SUITE_P(, JobRestart,
                         testing::Values(Setting{Topology::single}, Setting{Topology::quorum}),
                         setting_name);

TEST(JobRelease, ThatRedisDoesNotConfirmIsRetriedAndThenWarnedOf) {
    Server server;
    Proxy proxy{server.port()};
    const Events events;
    ClientOptions options;
    options.outage_timeout = 300ms;
    const OnceFor job =
        Client{proxy.url(), events.watching(options)}.once_for("a", 1h, OnCrash::retry);
    const auto cut_off = [&](const Lease&) {
        proxy.refuse();
        proxy.cut();
    };
    EXPECT_EQ(job.run(patience, cut_off), JobOutcome::ran);
    EXPECT_TRUE(mentions(events.await(EventType::warning, "a").message, "not recorded"));
    proxy.heal();
    EXPECT_EQ(job.run(patience, no_work), JobOutcome::done);
}

TEST(JobRelease, IsConfirmedOnlyOnceMinReplicasHaveItsMark) {
    const auto redis = Deployment::start(Topology::sentinel);
    ClientOptions options = Deployment::client_options();
    options.min_replicas = 1;
    const Client client = redis->client(options);
    Lease run = take(client.once_for("a", 1h, OnCrash::retry));
    redis->replica("lock:a").freeze();
    EXPECT_EQ(run.release(), ReleaseStatus::unknown);
}

}  // namespace
}  // namespace redlock::test
