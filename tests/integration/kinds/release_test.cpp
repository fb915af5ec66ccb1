#include <future>
#include <mutex>
#include <thread>

#include "scene.hpp"

// Releases that their callers do not wait for, and those that Redis does not take.

namespace redlock::test {
namespace {

LockOptions unwaited() {
    auto options = renewed(10min);
    options.wait_for_release = false;
    return options;
}

/// A client whose requests the test can hold back.
class UnwaitedRelease : public Scene {
protected:
    Proxy proxy{redis.server(0).port()};
    Client client{proxy.url(), patient()};
};
REDLOCK_TEST_ON(UnwaitedRelease, Topology::single);

TEST_P(UnwaitedRelease, UnlockingReturnsWhileTheServerIsFrozen) {
    auto options = patient();
    options.command_timeout = 1min;
    const auto carol = redis.client(options);
    auto mutex = carol.mutex("a", unwaited());
    mutex.lock();
    auto lease = carol.semaphore("b", 1, unwaited()).acquire();
    const auto view = lease.view();
    redis.freeze();
    const auto start = Clock::now();
    mutex.unlock();
    lease = {};
    EXPECT_LT(Clock::now() - start, options.command_timeout / 2);
    EXPECT_FALSE(view.held());
    redis.thaw();
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(UnwaitedRelease, AnExplicitReleaseStillWaits) {
    auto lease = client.mutex("a", unwaited()).acquire();
    proxy.hold(Flow::requests);
    auto status = std::async(std::launch::async, [&] { return lease.release(); });
    wait_for("the release", [&] { return proxy.pending(Flow::requests) > 0; });
    EXPECT_EQ(status.wait_for(100ms), std::future_status::timeout);
    proxy.pass();
    EXPECT_EQ(status.get(), ReleaseStatus::released);
    EXPECT_FALSE(is_taken("a"));
}

TEST_P(UnwaitedRelease, CallersWaitOnceTenThousandAreUnconfirmed) {
    constexpr std::size_t bound = 10'000;
    auto options = patient();
    options.command_timeout = 2min;
    const Client carol{proxy.url(), options};
    std::vector<Waiter> asked;
    while (asked.size() < bound + 5) {
        asked.emplace_back(carol.mutex(std::to_string(asked.size()), unwaited()));
    }
    std::vector<Lease> leases;
    leases.reserve(asked.size());
    for (auto& each : asked) leases.push_back(each.take());

    proxy.hold(Flow::requests);
    std::atomic<std::size_t> returned{0};
    auto unlocking = std::async(std::launch::async, [&] {
        for (; !leases.empty(); ++returned) leases.pop_back();
    });
    EXPECT_TRUE(eventually([&] { return returned >= bound; }, 1min));
    EXPECT_EQ(unlocking.wait_for(200ms), std::future_status::timeout);
    EXPECT_EQ(returned, bound);
    proxy.pass();
    unlocking.get();
    EXPECT_TRUE(nothing_is_left());
}

// The release is sent twice, since Redis has lost its script, and the try gets in between.
TEST_P(UnwaitedRelease, ATryThatOvertakesItAfterAScriptFlushStillWins) {
    for (const auto fairness : {false, true}) {
        auto options = unwaited();
        options.fair = fairness;
        const auto mutex = client.mutex("a", options);
        mutex.acquire().release();
        auto lease = mutex.acquire();
        redis.command_on_masters({"SCRIPT", "FLUSH"});
        ASSERT_FALSE(is_free(new_client().mutex("a"))) << "this loads the other script again";
        proxy.hold(Flow::requests);
        lease = {};
        Waiter again{mutex, 0ms};
        proxy.pass();
        EXPECT_EQ(again.take().release(), ReleaseStatus::released);
    }
}

// Only a program that stays for the reply can send the script that Redis has lost.
TEST_P(UnwaitedRelease, AProgramThatNeverDestroysItsClientLeavesNoKey) {
    for (const char* ending : {"exit", "leak"}) {
        Process program{{REDLOCK_QUITTER, proxy.url(), ending}};
        ASSERT_EQ(program.read_line(), "held");
        redis.command_on_masters({"SCRIPT", "FLUSH"});
        proxy.delay(Flow::replies, 200ms);
        program.write("\n");
        EXPECT_EQ(program.wait(), 0);
        ASSERT_FALSE(is_taken("a")) << ending;
        proxy.heal();
    }
}

class LockingAgain : public Scene {
protected:
    static void expect_every_try_to_win(const Client& client) {
        const auto retry = [](const Acquirable& lock) {
            for (int turn = 0; turn < 100; ++turn) ASSERT_TRUE(is_free(lock)) << turn;
        };
        retry(client.mutex("mutex", unwaited()));
        retry(client.semaphore("permit", 1, unwaited()));
        retry(client.multi_mutex({"first", "second"}, unwaited()));
        auto recursive = client.recursive_mutex("recursive", unwaited());
        for (int turn = 0; turn < 100; ++turn) {
            ASSERT_TRUE(std::unique_lock(recursive, std::try_to_lock).owns_lock()) << turn;
        }
    }
};
REDLOCK_TEST_ON(LockingAgain, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(LockingAgain, ATryNeverLosesToItsOwnUnwaitedRelease) {
    expect_every_try_to_win(alice);
    EXPECT_TRUE(nothing_is_left());
}

using LockingAgainWithReplicas = LockingAgain;
REDLOCK_TEST_ON(LockingAgainWithReplicas, Topology::cluster);

TEST_P(LockingAgainWithReplicas, NorWhenTheTwoUseDifferentConnections) {
    auto options = patient();
    options.min_replicas = 1;
    expect_every_try_to_win(redis.client(options));
}

TEST(RefusedLogin, EndsTheRetriesOfARelease) {
    const Server server{{{"requirepass old"}}};
    Proxy proxy{server.port()};
    const Client client{"redis://:old@" + proxy.address(), patient()};
    auto lease = client.mutex("a").acquire();
    server.command({"CONFIG", "SET", "requirepass", "new"});
    proxy.cut();
    EXPECT_EQ(lease.release(), ReleaseStatus::unknown);
    const auto logins = proxy.accepted();
    EXPECT_FALSE(eventually([&] { return proxy.accepted() > logins; }, 1s));
}

}  // namespace
}  // namespace redlock::test
