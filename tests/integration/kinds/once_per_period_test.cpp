#include <algorithm>
#include <future>
#include <mutex>
#include <set>
#include <thread>

#include "scene.hpp"

namespace redlock::test {
namespace {

using WallClock = std::chrono::system_clock;

/// No test meets the end of this period.
constexpr std::chrono::milliseconds year = 24h * 366;

using Periods = Scene;
REDLOCK_TEST_ON(Periods, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(Periods, ThreeNodesRunEachOnce) {
    constexpr auto period = 300ms;
    std::mutex guard;
    std::multiset<WallClock::time_point> runs;
    in_threads(3, [&](std::size_t node) {
        const auto job = new_client().once_per_period("a", period);
        std::this_thread::sleep_for(node * 60ms);
        for (int turn = 0; turn < 3; ++turn) {
            const auto asked = WallClock::now();
            const auto run = job.try_acquire_for(patience);
            ASSERT_TRUE(run);
            const auto start = job.period_of(run);
            EXPECT_EQ(start.time_since_epoch() % period, 0ms);
            EXPECT_GT(start + period, asked);
            EXPECT_LE(start, WallClock::now());
            const std::lock_guard lock{guard};
            runs.insert(start);
        }
    });
    for (const auto start : runs) EXPECT_EQ(runs.count(start), 1U);
}

TEST_P(Periods, AWaiterStartsWhenTheNextOneDoes) {
    const auto job = alice.once_per_period("a", 250ms);
    const auto start = Clock::now();
    for (int turn = 0; turn < 12; ++turn) {
        ASSERT_TRUE(job.try_acquire_for(soon).held());
    }
    EXPECT_LT(Clock::now() - start, soon);
    EXPECT_GE(Clock::now() - start, 10 * 250ms);
}

TEST_P(Periods, ATryThatIsEarlyForTheNextWaitsForIt) {
    constexpr auto period = 2s;
    const auto job = alice.once_per_period("a", period);
    const auto finished = job.period_of(job.acquire());
    std::this_thread::sleep_until(finished + period - period / 10);
    const auto run = job.try_acquire();
    ASSERT_TRUE(run);
    EXPECT_GT(job.period_of(run), finished);
}

TEST_P(Periods, AFinishedRunOutlivesItsClientAndItsLease) {
    for (const auto on_crash : {OnCrash::skip, OnCrash::retry}) {
        const auto* name = on_crash == OnCrash::skip ? "skip" : "retry";
        {
            auto run = new_client().once_per_period(name, year, on_crash, fixed(1s)).acquire();
            EXPECT_FALSE(is_free(bob.once_per_period(name, year, on_crash)));
            ASSERT_EQ(run.release(), ReleaseStatus::released);
        }
        EXPECT_FALSE(bob.once_per_period(name, year, on_crash).try_acquire_for(1200ms).held());
    }
}

TEST_P(Periods, TheMarkerExpiresByItself) {
    const auto finished = alice.once_per_period("a", 300ms).acquire().release();
    EXPECT_EQ(finished, ReleaseStatus::released);
    const auto crashed = alice.once_per_period("b", 300ms, OnCrash::skip, fixed(1s)).acquire();
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Periods, ACrashedRunIsSkipped) {
    auto crashed = alice.once_per_period("a", year, OnCrash::skip, fixed(1s)).acquire();
    const auto job = bob.once_per_period("a", year, OnCrash::skip);
    EXPECT_FALSE(job.try_acquire_for(1500ms).held());
    EXPECT_EQ(crashed.release(), ReleaseStatus::lost);
    EXPECT_FALSE(job.try_acquire_for(100ms).held());
}

TEST_P(Periods, ACrashedRunIsRetriedOnce) {
    const auto first = alice.once_per_period("a", year, OnCrash::retry, fixed(1s));
    auto crashed = first.acquire();
    const auto job = bob.once_per_period("a", year, OnCrash::retry);
    auto run = job.try_acquire_for(soon);
    ASSERT_TRUE(run);
    EXPECT_EQ(job.period_of(run), first.period_of(crashed));
    EXPECT_GT(run.token(), crashed.token());
    EXPECT_EQ(crashed.release(), ReleaseStatus::lost);
    EXPECT_EQ(run.release(), ReleaseStatus::released);
    EXPECT_FALSE(is_free(job));
}

TEST_P(Periods, ARunThatOverrunsHoldsBackTheNextAndFinishesOnlyItsOwn) {
    const auto job = alice.once_per_period("a", 1s);
    auto run = job.acquire();
    const auto own = job.period_of(run);
    EXPECT_FALSE(bob.once_per_period("a", 1s).try_acquire_until(own + 1200ms).held());
    EXPECT_EQ(run.release(), ReleaseStatus::released);
    run = job.try_acquire();
    ASSERT_TRUE(run);
    EXPECT_GT(job.period_of(run), own);
}

TEST_P(Periods, NodesThatAskTogetherNeitherRepeatNorLoseARun) {
    const std::vector<Client> nodes{alice, bob, new_client(), new_client()};
    for (int round = 0; round < 15; ++round) {
        const auto name = std::to_string(round);
        std::vector<Waiter> waiters;
        while (waiters.size() < nodes.size()) {
            waiters.emplace_back(nodes[waiters.size()].once_per_period(name, year));
        }
        const auto done = std::mem_fn(&Waiter::done);
        ASSERT_TRUE(eventually([&] { return std::any_of(waiters.begin(), waiters.end(), done); }));
        EXPECT_TRUE(std::find_if(waiters.begin(), waiters.end(), done)->take().held());
        EXPECT_FALSE(alice.once_per_period(name, year).try_acquire_for(20ms).held());
        EXPECT_EQ(std::count_if(waiters.begin(), waiters.end(), done), 1);
    }
}

TEST_P(Periods, AGrantThatIsCancelledBeforeItsCallbackIsNoRun) {
    std::promise<void> resume;
    std::atomic<bool> blocked{false};
    const auto blocker =
        alice.mutex("b").async_acquire(soon, [&, until = resume.get_future()](AcquireResult) {
            blocked = true;
            until.wait_for(patience);
        });
    ASSERT_TRUE(eventually([&] { return blocked.load(); }));
    const Waiter waiter{alice.once_per_period("a", year)};
    ASSERT_TRUE(eventually([&] { return is_taken("a"); }));
    alice.ping();  // Its reply comes after the grant's.
    EXPECT_TRUE(waiter.cancel());
    resume.set_value();
    EXPECT_TRUE(bob.once_per_period("a", year).try_acquire_for(soon).held());
}

TEST_P(Periods, AnotherLengthIsAConflict) {
    const auto run = alice.once_per_period("a", year).acquire();
    EXPECT_EQ(error_of([&] { is_free(bob.once_per_period("a", 1h)); }), Errc::conflict);
}

TEST_P(Periods, AnAbandonedRunGoesToAWaiterInTheSamePeriod) {
    for (const auto on_crash : {OnCrash::skip, OnCrash::retry}) {
        const auto* name = on_crash == OnCrash::skip ? "skip" : "retry";
        const auto job = alice.once_per_period(name, year, on_crash);
        auto failed = job.acquire();
        Waiter waiter{bob.once_per_period(name, year, on_crash)};
        await_places(name, 1);
        EXPECT_EQ(job.abandon(failed), ReleaseStatus::released);
        EXPECT_FALSE(failed.held());
        auto run = waiter.take();
        EXPECT_EQ(job.period_of(run), job.period_of(failed));
        EXPECT_EQ(run.release(), ReleaseStatus::released);
        job.abandon(run);
        EXPECT_FALSE(is_free(job)) << "it was finished before";
    }
}

using OnceForJobs = Scene;
REDLOCK_TEST_ON(OnceForJobs, Topology::single, Topology::quorum, Topology::cluster,
                Topology::sentinel, Topology::least_acl);

TEST_P(OnceForJobs, ARunIsRenewedAndThenRememberedFromItsEnd) {
    auto run = alice.once_for("a", 1h, OnCrash::skip).acquire();
    EXPECT_TRUE(run.extend(2h));
    EXPECT_FALSE(is_free(bob.once_for("a", 1h)));
    const LockInfo running = bob.inspect("a");
    EXPECT_EQ(running.kind, LockKind::once_for);
    EXPECT_GT(running.holders.at(0).time_left, 119min);
    EXPECT_LT(running.holders.at(0).time_left, 2h + 5min);
    EXPECT_FALSE(running.done_for);

    EXPECT_EQ(run.release(), ReleaseStatus::released);
    EXPECT_FALSE(is_free(bob.once_for("a", 10ms, OnCrash::retry)));
    EXPECT_FALSE(is_free(bob.mutex("a")));
    EXPECT_TRUE(eventually([&] { return bob.inspect("a").holders.empty(); }));
    const LockInfo done = bob.inspect("a");
    EXPECT_EQ(done.kind, LockKind::once_for);
    EXPECT_GT(done.done_for, 55min);
    EXPECT_LE(done.done_for, 1h);
}

TEST_P(OnceForJobs, ItRunsAgainOnceForgotten) {
    const auto start = Clock::now();
    const auto token = alice.once_for("a", 200ms).acquire().token();
    EXPECT_GT(Waiter{bob.once_for("a", 10ms)}.take().token(), token);
    EXPECT_GE(Clock::now() - start, 195ms);
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(OnceForJobs, AnAbandonedRunGoesToAWaiterAndAFinishedOneDoesNot) {
    const auto job = alice.once_for("a", 1h);
    auto failed = job.acquire();
    Waiter waiter{bob.once_for("a", 1h)};
    await_places("a", 1);
    EXPECT_EQ(job.abandon(failed), ReleaseStatus::released);
    auto run = waiter.take();
    EXPECT_GT(run.token(), failed.token());
    const Waiter late{job};
    await_places("a", 1);
    EXPECT_EQ(run.release(), ReleaseStatus::released);
    EXPECT_FALSE(job.try_acquire_for(50ms).held());
    EXPECT_FALSE(late.done());
}

TEST_P(OnceForJobs, ACrashedRunIsSkippedOrRetried) {
    auto skipped = alice.once_for("skip", 1h, OnCrash::skip, fixed(1s)).acquire();
    auto retried = alice.once_for("retry", 1h, OnCrash::retry, fixed(1s)).acquire();
    const auto run = bob.once_for("retry", 1h).try_acquire_for(soon);
    EXPECT_GT(run.token(), retried.token());
    EXPECT_EQ(alice.once_for("retry", 1h).abandon(retried), ReleaseStatus::lost);
    EXPECT_FALSE(is_free(alice.once_for("retry", 1h))) << "the second run has it";

    EXPECT_TRUE(eventually([&] { return bob.inspect("skip").done_for > 55min; }));
    EXPECT_EQ(skipped.release(), ReleaseStatus::lost);
    EXPECT_FALSE(is_free(bob.once_for("skip", 1h)));
}

using JobDetails = Scene;
REDLOCK_TEST_ON(JobDetails, Topology::single);

TEST_P(JobDetails, BadInputIsRefused) {
    for (const auto memory : {-1ms, 9ms, year + 1ms}) {
        EXPECT_EQ(error_of([&] { is_free(alice.once_for("a", memory)); }), Errc::invalid_argument);
    }
    auto other = alice.once_for("b", 1h).acquire();
    EXPECT_EQ(error_of([&] { alice.once_for("a", 1h).abandon(other); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { alice.once_per_period("b", 1h).abandon(other); }),
              Errc::invalid_argument);
    EXPECT_TRUE(other.held());
    Lease empty;
    EXPECT_EQ(alice.once_for("a", 1h).abandon(empty), ReleaseStatus::lost);
}

TEST_P(JobDetails, AFrozenWaiterDoesNotUseUpAnAbandonedRun) {
    const auto job = alice.once_for("a", 1h);
    auto failed = job.acquire();
    const Detour detour{redis};
    const Waiter frozen{detour.client().once_for("a", 1h)};
    await_places("a", 1);
    await_subscriber("a");
    detour.to(0).hold(Flow::both);
    EXPECT_EQ(job.abandon(failed), ReleaseStatus::released);
    EXPECT_FALSE(is_taken("a"));
    detour.sever();
}

TEST_P(JobDetails, ARunThatIsLostOnlyHereCanStillBeAbandoned) {
    const auto job = alice.once_per_period("a", year, OnCrash::retry, fixed(1s));
    auto run = job.acquire();
    // As after a renewal whose reply was lost, the server keeps the run for longer.
    const auto owner =
        redis.server(0).command({"ZRANGE", "lock:a", "-1", "-1"}).elements.at(0).text;
    redis.server(0).command({"ZINCRBY", "lock:a", "600000", owner});
    redis.server(0).command({"PERSIST", "lock:a"});
    ASSERT_TRUE(eventually([&] { return !run.held(); }));
    EXPECT_EQ(job.abandon(run), ReleaseStatus::lost);
    EXPECT_TRUE(is_free(job));
}

TEST_P(JobDetails, AFullServerStillRenewsAndRemembersARun) {
    const Server server;
    const auto job = Client{server.url()}.once_for("a", 1h, OnCrash::retry);
    auto run = job.acquire();
    server.command({"CONFIG", "SET", "maxmemory", "1"});
    EXPECT_TRUE(run.extend(1min));
    EXPECT_EQ(run.release(), ReleaseStatus::released);
    EXPECT_FALSE(is_free(job));
}

using QuorumPeriods = Scene;
REDLOCK_TEST_ON(QuorumPeriods, Topology::quorum);

TEST_P(QuorumPeriods, AFinishedRunIsRememberedByOneServerOfTheNextMajority) {
    const Detour detour{redis};
    detour.to(0).refuse();
    detour.to(1).refuse();
    EXPECT_EQ(detour.client().once_per_period("a", year).acquire().release(),
              ReleaseStatus::released);
    redis.server(2).kill();
    redis.server(3).kill();
    EXPECT_FALSE(bob.once_per_period("a", year).try_acquire_for(200ms).held());
}

TEST_P(QuorumPeriods, ACrashOnAMinorityDoesNotShowAsDone) {
    for (const std::size_t server : {0U, 1U, 2U}) {
        EXPECT_FALSE(alice.inspect("a").done_for);
        redis.server(server).command({"SET", "lock:a", "redlock1 x once=3600000", "EX", "600"});
    }
    EXPECT_TRUE(alice.inspect("a").done_for);
}

}  // namespace
}  // namespace redlock::test
