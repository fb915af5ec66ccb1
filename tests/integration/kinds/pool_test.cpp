#include <mutex>
#include <thread>

#include "scene.hpp"

namespace redlock::test {
namespace {

using Names = std::vector<std::string>;

/// Nothing ends by time unless a test asks for it.
PoolOptions lasting() {
    PoolOptions options;
    options.idle_timeout = options.max_hold = options.lock.lease = 10min;
    return options;
}

using Pool = Scene;
REDLOCK_TEST_ON(Pool, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(Pool, AThousandWarmNamesAreLockedWithNoCommand) {
    Names names;
    while (names.size() < 1000) names.push_back(std::to_string(names.size()));
    const auto pool = alice.pool(lasting());
    ASSERT_EQ(pool.warm(names), 1000U);
    EXPECT_EQ(redis.lock_keys().size(), 1000U);
    // With the servers frozen, a command would end in an error.
    redis.freeze();
    for (const auto& name : names) {
        auto mutex = pool.mutex(name);
        for (int turn = 0; turn < 3; ++turn) {
            ASSERT_TRUE(mutex.try_lock()) << name;
            mutex.unlock();
        }
    }
    redis.thaw();
    EXPECT_EQ(pool.size(), 1000U);
}

TEST_P(Pool, ANameIsKeptAfterItsFirstUseAndTokensNeverRunOut) {
    const auto mutex = alice.pool(lasting()).mutex("a");
    std::uint64_t last = 0;
    for (int turn = 0; turn < 5000; ++turn) {
        const auto token = mutex.acquire().token();
        ASSERT_GT(token, std::exchange(last, token));
    }
    EXPECT_LT(calls(), 200);
    EXPECT_TRUE(is_taken("a"));
    EXPECT_GT(bob.mutex("a").try_acquire_for(soon).token(), last);
}

TEST_P(Pool, WarmPassesOverBusyNames) {
    const auto held = bob.mutex("b").acquire();
    const auto pool = alice.pool(lasting());
    EXPECT_EQ(pool.warm({"a", "b", "c"}), 2U);
    EXPECT_EQ(pool.warm({"a", "b"}), 1U);
    EXPECT_EQ(pool.size(), 2U);
    EXPECT_FALSE(is_free(pool.mutex("b")));
}

TEST_P(Pool, TheLeastRecentlyUsedNameMakesRoom) {
    auto options = lasting();
    options.capacity = 3;
    const auto pool = alice.pool(options);
    EXPECT_EQ(error_of([&] { pool.warm({"a", "b", "c", "d"}); }), Errc::invalid_argument);
    for (const auto* name : {"a", "b", "c", "a", "d"}) pool.mutex(name).acquire().release();
    const Names kept{"lock:a", "lock:c", "lock:d"};
    EXPECT_TRUE(eventually([&] { return redis.lock_keys() == kept; }, soon));
    EXPECT_EQ(pool.size(), 3U);
}

TEST_P(Pool, ANameInUseOutlastsEveryLimit) {
    auto options = lasting();
    options.capacity = 1;
    options.idle_timeout = options.max_hold = 50ms;
    const auto pool = alice.pool(options);
    auto lease = pool.mutex("a").acquire();
    EXPECT_TRUE(is_free(pool.mutex("b")));
    EXPECT_FALSE(bob.mutex("a").try_acquire_for(300ms).held());
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Pool, AnIdleNameIsGivenUpAndAUsedOneKept) {
    auto options = lasting();
    options.idle_timeout = 1500ms;
    const auto pool = alice.pool(options);
    ASSERT_EQ(pool.warm({"idle", "used"}), 2U);
    const auto owner = redis.command("lock:used", {"GET", "lock:used"}).text;
    EXPECT_TRUE(eventually([&] { return is_free(pool.mutex("used")) && !is_taken("idle"); }));
    EXPECT_EQ(redis.command("lock:used", {"GET", "lock:used"}).text, owner);
    EXPECT_EQ(pool.size(), 1U);
}

TEST_P(Pool, AnIdleNameIsRenewedAndDroppedWhenLost) {
    auto options = lasting();
    // A pool drops an idle name if its renewal is a sixth of the lease late.
    options.lock.lease = 6s;
    const auto pool = alice.pool(options);
    ASSERT_EQ(pool.warm({"kept", "lost"}), 2U);
    redis.command("lock:lost", {"SET", "lock:lost", "foreign"});
    std::this_thread::sleep_for(options.lock.lease + 200ms);
    EXPECT_TRUE(is_taken("kept"));
    EXPECT_EQ(pool.size(), 1U);
    EXPECT_FALSE(is_free(pool.mutex("lost")));
}

TEST_P(Pool, ANameIsGivenUpAtOnceWhenAsked) {
    const auto pool = alice.pool(lasting());
    const auto start = Clock::now();
    for (int round = 0; round < more_than_polling_allows; ++round) {
        const auto name = std::to_string(round);
        ASSERT_EQ(pool.warm({name}), 1U);
        ASSERT_TRUE(bob.mutex(name).try_acquire_for(soon).held());
    }
    EXPECT_LT(Clock::now() - start, soon);
}

TEST_P(Pool, AnExtensionIsNotPassedOnToTheNextHolder) {
    const auto mutex = alice.pool(lasting()).mutex("a");
    ASSERT_TRUE(mutex.acquire().extend(1h));
    const auto next = mutex.acquire();
    EXPECT_TRUE(next);
    EXPECT_LE(next.valid_until(), Clock::now() + lasting().lock.lease);
    // A renewal may add a millisecond.
    EXPECT_LE(redis.command("lock:a", {"PTTL", "lock:a"}).integer,
              (lasting().lock.lease + 1ms).count());
}

TEST_P(Pool, KeepsItsNamesUntilItsLastMutexAndLeaseAreGone) {
    Lease lease;
    {
        const auto pool = alice.pool(lasting());
        ASSERT_EQ(pool.warm({"a", "b"}), 2U);
        lease = pool.mutex("a").acquire();
    }
    EXPECT_FALSE(is_free(bob.mutex("a")));
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    lease = {};
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Pool, OptionsThatCannotKeepALeaseAreRefused) {
    std::vector<PoolOptions> bad(4);
    bad[0].capacity = 0;
    bad[1].lock.auto_renew = false;
    bad[2].lock.max_renewals = 3;
    bad[3].lock.fair = true;
    for (const auto& options : bad) {
        EXPECT_EQ(error_of([&] { static_cast<void>(alice.pool(options)); }),
                  Errc::invalid_argument);
    }
}

// Also for a user without channels, whose pool cannot be asked.
using SharedPool = Scene;
REDLOCK_TEST_ON(SharedPool, Topology::single, Topology::quorum, Topology::cluster,
                Topology::least_acl);

TEST_P(SharedPool, EveryKindOfCallerGetsAnIdleName) {
    const auto pool = alice.pool(lasting());
    ASSERT_EQ(pool.warm({"a", "b", "c", "d", "e", "f", "g"}), 7U);
    LockOptions polling;
    polling.wait = Wait::retry;
    EXPECT_TRUE(bob.mutex("a", polling).try_acquire_for(soon).held());
    EXPECT_TRUE(bob.shared_mutex("b").try_acquire_shared_for(soon).held());
    EXPECT_TRUE(bob.multi_mutex({"c", "d"}).try_acquire_for(soon).held());
    EXPECT_TRUE(bob.pool().mutex("e").try_acquire_for(soon).held());
    EXPECT_TRUE(alice.mutex("f").try_acquire_for(soon).held());
    EXPECT_TRUE(eventually([&] { return is_free(bob.mutex("g")); }, soon));
}

TEST_P(SharedPool, ANameInUseIsGivenUpAtItsRelease) {
    const auto pool = alice.pool(lasting());
    auto lease = pool.mutex("a").acquire();
    Waiter waiter{bob.mutex("a")};
    EXPECT_FALSE(alice.mutex("a").try_acquire_for(200ms).held());
    EXPECT_FALSE(waiter.done());
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    EXPECT_GT(waiter.take().token(), lease.token());
}

TEST_P(SharedPool, TwoPoolsExcludeEachOtherWithRisingTokens) {
    const std::vector<LockPool> pools{alice.pool(lasting()), bob.pool(lasting())};
    Occupancy section;
    std::atomic<std::uint64_t> last_token{0};
    in_threads(6, [&](std::size_t index) {
        for (int turn = 0; turn < 100; ++turn) {
            const auto lease = pools[index % 2].mutex("a").try_acquire_for(patience);
            ASSERT_TRUE(lease) << redis.command("lock:a", {"GET", "lock:a"}).text;
            ASSERT_GT(lease.token(), last_token.exchange(lease.token()));
            section.visit();
        }
    });
    EXPECT_EQ(section.most(), 1);
}

// Each new client has yet to subscribe when it first gets the name.
TEST_P(Pool, HearsARequestThatIsMadeDuringTheFirstUseOfAName) {
    Clock::duration waited{};
    for (int round = 0; round < more_than_polling_allows; ++round) {
        const auto name = std::to_string(round);
        const auto pool = new_client().pool(lasting());
        auto lease = pool.mutex(name).acquire();
        Waiter waiter{bob.mutex(name)};
        await_places(name, 1);
        const auto start = Clock::now();
        lease.release();
        ASSERT_TRUE(waiter.take().held());
        waited += Clock::now() - start;
    }
    EXPECT_LT(waited, soon);
}

using SlowPool = Scene;
REDLOCK_TEST_ON(SlowPool, Topology::single, Topology::quorum);

TEST_P(SlowPool, KeepsNoNameThatItsOwnClientAskedForDuringTheAttempt) {
    const Detour detour{redis};
    const auto client = detour.client();
    const auto pool = client.pool(lasting());
    client.ping();
    detour.each([](Proxy& proxy) { proxy.hold(Flow::requests); });
    Waiter pooled{pool.mutex("a")};
    detour.each([](Proxy& proxy) {
        wait_for("the attempt", [&] { return proxy.pending(Flow::requests) > 0; });
    });
    LockOptions polling;
    polling.wait = Wait::retry;
    Waiter plain{client.mutex("a", polling)};
    detour.each([](Proxy& proxy) { proxy.pass(); });
    EXPECT_TRUE(pooled.take().held());
    EXPECT_TRUE(plain.take().held());
    EXPECT_EQ(pool.size(), 0U);
}

using PooledKey = Scene;
REDLOCK_TEST_ON(PooledKey, Topology::single, Topology::cluster, Topology::least_acl);

TEST_P(PooledKey, AnotherLibrarysPollerGetsANameInSteadyUseAfterMaxHold) {
    auto options = lasting();
    options.max_hold = 300ms;
    const auto pool = alice.pool(options);
    Occupancy section;
    const Background user{1, [&](std::size_t) {
                              const auto lease = pool.mutex("a").acquire();
                              section.visit();
                          }};
    expect_a_foreign_turn(user, section);
}

TEST_P(PooledKey, AnotherLibrarysPollerGetsAnIdleNameAfterMaxHold) {
    auto options = lasting();
    options.max_hold = 1500ms;
    const auto pool = alice.pool(options);
    ASSERT_EQ(pool.warm({"a"}), 1U);
    EXPECT_TRUE(eventually([&] { return foreign_try_lock("a"); }));
    EXPECT_FALSE(is_free(pool.mutex("a")));
}

}  // namespace
}  // namespace redlock::test
