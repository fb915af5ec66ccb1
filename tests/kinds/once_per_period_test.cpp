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

}  // namespace
}  // namespace redlock::test
