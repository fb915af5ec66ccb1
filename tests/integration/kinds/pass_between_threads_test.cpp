#include <mutex>
#include <thread>

#include "scene.hpp"

// Threads of one client that pass a lease on among themselves.

namespace redlock::test {
namespace {

class HotName : public Scene {
protected:
    /// Keeps "a" wanted by eight threads of one client.
    Background rush() {
        return {8, [this](std::size_t) {
                    const auto lease = alice.mutex("a").acquire();
                    section.visit(20us);
                }};
    }

    Occupancy section;
};
REDLOCK_TEST_ON(HotName, Topology::single, Topology::quorum, Topology::cluster,
                Topology::least_acl);

TEST_P(HotName, EveryHolderIsAloneAndHasAHigherToken) {
    std::atomic<std::uint64_t> last_token{0};
    in_threads(12, [&](std::size_t index) {
        auto mutex = (index % 2 == 0 ? alice : bob).mutex("a");
        for (int turn = 0; turn < 300; ++turn) {
            const std::lock_guard guard{mutex};
            const auto token = mutex.lease().token();
            ASSERT_GT(token, last_token.exchange(token));
            section.visit(turn % 10 == 0 ? 20us : 0us);
        }
    });
    EXPECT_EQ(section.most(), 1);
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(HotName, MostTurnsNeedNoCommand) {
    // Each turn by itself takes two. A loaded machine may keep the threads apart for a while.
    EXPECT_TRUE(eventually([&] {
        const auto before = calls();
        in_threads(8, [&](std::size_t) {
            for (int turn = 0; turn < 500; ++turn) ASSERT_TRUE(alice.mutex("a").acquire().held());
        });
        return calls() - before < 8 * 500;
    }));
}

TEST_P(HotName, AnotherClientGetsItsTurns) {
    const auto threads = rush();
    for (int turn = 0; turn < 3; ++turn) {
        const auto steps = threads.steps();
        ASSERT_TRUE(eventually([&] { return threads.steps() > steps + 50; }));
        const auto lease = bob.mutex("a").try_acquire_for(soon);
        ASSERT_TRUE(lease);
        section.visit(2ms);
    }
    EXPECT_EQ(section.most(), 1);
}

TEST_P(HotName, TheLastHolderKeepsNothingOfALeaseThatItPassedOn) {
    auto lease = alice.mutex("a").acquire();
    for (int turn = 0; turn < 20; ++turn) {
        Waiter next{alice.mutex("a")};
        auto last = std::move(lease);
        EXPECT_EQ(last.release(), ReleaseStatus::released);
        lease = next.take();
        EXPECT_FALSE(last.held());
        EXPECT_FALSE(last.extend(1s));
        EXPECT_EQ(last.release(), ReleaseStatus::released);
        EXPECT_GT(lease.token(), last.token());
        ASSERT_TRUE(lease && is_taken("a"));
    }
}

TEST_P(HotName, ALeaseThatWasPassedOnIsStillRenewed) {
    const auto mutex = alice.mutex("a", renewed(2s));
    ASSERT_TRUE(foreign_try_lock("a", 100ms));
    const auto first = mutex.async_acquire(soon, [](AcquireResult) {});
    const auto lease = Waiter{mutex}.take();
    EXPECT_FALSE(bob.mutex("a").try_acquire_for(2500ms).held());
    EXPECT_TRUE(lease);
}

TEST_P(HotName, ALostLeaseIsNotPassedOn) {
    const auto mutex = alice.mutex("a", renewed(1500ms));
    auto lease = mutex.acquire();
    Waiter next{mutex};
    redis.command("lock:a", {"SET", "lock:a", "foreign"});
    ASSERT_TRUE(eventually([&] { return !lease.held(); }));
    lease.release();
    EXPECT_FALSE(mutex.try_acquire_for(200ms).held());
    EXPECT_FALSE(next.done());
    foreign_unlock("a");
    EXPECT_TRUE(next.take().held());
}

TEST_P(HotName, AWaiterWithOtherOptionsGetsALeaseOfItsOwn) {
    auto lease = alice.mutex("a", renewed(10min)).acquire();
    Waiter next{alice.mutex("a", fixed(20s))};
    lease.release();
    lease = next.take();
    EXPECT_LE(lease.valid_until(), Clock::now() + 20s);
    EXPECT_LE(redis.command("lock:a", {"PTTL", "lock:a"}).integer, 20'000);
}

using Reentry = Scene;
REDLOCK_TEST_ON(Reentry, Topology::single);

TEST_P(Reentry, IsRefusedWithOptionsThatTheHoldCannotHonour) {
    auto outer = alice.recursive_mutex("a", renewed(1min));
    const std::lock_guard guard{outer};
    auto counted = renewed(1min);
    counted.max_renewals = 3;
    auto redisson = renewed(1min);
    redisson.redisson = true;
    const std::vector<std::pair<std::string, LockOptions>> refused{
        {"auto_renew", fixed(1min)}, {"max_renewals", counted}, {"redisson", redisson}};
    for (const auto& [option, options] : refused) {
        auto inner = alice.recursive_mutex("a", options);
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "another " + option, [&] { inner.lock(); }));
    }
    for (const auto& options : {renewed(1min), renewed(5s), LockOptions{}, fair()}) {
        auto inner = alice.recursive_mutex("a", options);
        const std::lock_guard again{inner};
        EXPECT_EQ(inner.lease().token(), outer.lease().token());
    }
    EXPECT_TRUE(outer.lease().held());
}

TEST_P(Reentry, KeepsTheLongerOfTwoRenewedLeasesAndRefusesAnotherFixedOne) {
    auto outer = alice.recursive_mutex("a", renewed(10s));
    auto inner = alice.recursive_mutex("a", renewed(2min));
    const std::lock_guard guard{outer};
    const std::lock_guard again{inner};
    EXPECT_TRUE(eventually([&] { return outer.lease().valid_until() > Clock::now() + 1min; }));

    auto brief = alice.recursive_mutex("b", fixed(10s));
    auto longer = alice.recursive_mutex("b", fixed(2min));
    const std::lock_guard third{brief};
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "another lease", [&] { longer.lock(); }));
}

using HotKey = HotName;
REDLOCK_TEST_ON(HotKey, Topology::single, Topology::cluster, Topology::least_acl);

TEST_P(HotKey, AnotherLibrarysPollerGetsATurn) { expect_a_foreign_turn(rush(), section); }

TEST_P(HotKey, BlocksOfTokensDoNotOutrunTheServersClock) {
    const auto threads = rush();
    ASSERT_TRUE(eventually([&] { return threads.steps() > 10; }));
    auto admin = redis.owners("lock:a").at(0)->admin();
    const auto counter = admin.command({"KEYS", "*token"}).strings().at(0);
    for (const auto start = threads.steps(); threads.steps() < start + 500;) {
        const auto token = std::stoll(admin.command({"GET", counter}).text);
        const auto time = admin.command({"TIME"}).strings();
        ASSERT_LE(token, std::stoll(time[0]) * 1'000'000 + std::stoll(time[1]) + 1000);
    }
}

}  // namespace
}  // namespace redlock::test
