// Holds that belong to a thread, and the misuses that must not compile.

#include <future>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <type_traits>

#include "integration/suite/fixtures.hpp"

namespace redlock::test {
namespace {

// `if (mutex.try_acquire()) work();` would work without the lock.
static_assert(std::is_constructible_v<bool, const Lease&> && !std::is_constructible_v<bool, Lease>);
static_assert(!std::is_convertible_v<const Lease&, bool>);
static_assert(!std::is_copy_constructible_v<Lease> && !std::is_copy_assignable_v<Lease>);
static_assert(std::is_nothrow_move_constructible_v<Lease> &&
              std::is_nothrow_move_assignable_v<Lease>);
static_assert(
    noexcept(std::declval<Lease&>().release()) && noexcept(std::declval<Mutex&>().unlock()));
static_assert(std::is_copy_assignable_v<Client> && std::is_copy_assignable_v<Mutex> &&
              std::is_copy_assignable_v<LeaseView>);
static_assert(std::is_invocable_v<decltype(&Mutex::lock), Mutex&> &&
              !std::is_invocable_v<decltype(&Mutex::lock), Mutex>);
static_assert(!std::is_base_of_v<Acquirable, RecursiveMutex> &&
              !std::is_base_of_v<Lockable, Semaphore>);
static_assert(std::is_aggregate_v<LockOptions> && std::is_aggregate_v<ClientOptions> &&
              std::is_aggregate_v<PoolOptions>);
static_assert(std::is_base_of_v<std::system_error, Error> &&
              std::is_nothrow_copy_constructible_v<Error>);

TEST_P(EveryLockable, WorksWithTheStandardGuards) {
    auto lock = mine(kind).lockable();
    auto second = client.mutex(name + "second");
    std::mutex local;
    {
        const std::lock_guard guard{lock};
        EXPECT_TRUE(lock.lease());
        EXPECT_TRUE(is_busy(kind));
    }
    EXPECT_FALSE(lock.lease());
    {
        const std::scoped_lock guard{local, lock, second};
        EXPECT_TRUE(lock.lease() && second.lease());
    }
    const std::unique_lock guard{lock, promptly};
    auto rival = theirs(kind).lockable();
    EXPECT_TRUE(guard);
    EXPECT_FALSE(std::unique_lock(rival, std::try_to_lock));
    EXPECT_FALSE(std::unique_lock(rival, Clock::now() + 5ms));
}

TEST_P(EveryLockable, AHoldBelongsToItsThreadThroughAnyObject) {
    auto lock = mine(kind).lockable();
    auto twin = mine(kind).lockable();
    lock.lock();
    std::thread{[&] {
        EXPECT_FALSE(lock.lease());
        EXPECT_FALSE(lock.try_lock());
        lock.unlock();
    }}.join();
    events.await(EventType::not_holder, event_name(kind));
    EXPECT_TRUE(is_busy(kind));

    EXPECT_EQ(twin.lease().token(), lock.lease().token());
    twin.unlock();
    EXPECT_FALSE(lock.lease());
    EXPECT_TRUE(comes_free(kind));
}

TEST_P(EveryLockable, LockingANameAgainIsADeadlockErrorUnlessBothAreRecursive) {
    auto lock = mine(kind).lockable();
    auto twin = mine(kind).lockable();
    auto plain = client.mutex(mine(kind).names().back());
    const std::lock_guard guard{lock};
    EXPECT_TRUE(fails_with(Errc::deadlock, [&] { plain.lock(); }));
    if (kind == Kind::recursive) {
        const std::lock_guard inner{twin};
    } else {
        EXPECT_TRUE(fails_with(Errc::deadlock, [&] { lock.lock(); }));
        EXPECT_TRUE(fails_with(Errc::deadlock, [&] { static_cast<void>(twin.try_lock()); }));
    }
    EXPECT_TRUE(lock.lease());
    EXPECT_TRUE(is_busy(kind));
}

TEST_F(OneServer, ScopedLockOverOneNameTwiceIsADeadlockErrorAndHoldsNothing) {
    auto first = client.mutex(name);
    auto second = client.mutex(name);
    EXPECT_TRUE(fails_with(Errc::deadlock, [&] { const std::scoped_lock guard{first, second}; }));
    EXPECT_FALSE(first.lease());
}

TEST_F(OneServer, AThreadThatReadsCannotLockTheNameAgain) {
    auto shared = client.shared_mutex(name);
    const std::shared_lock reading{shared};
    EXPECT_TRUE(fails_with(Errc::deadlock, [&] { shared.lock(); }));
    EXPECT_TRUE(fails_with(Errc::deadlock, [&] { shared.lock_shared(); }));
    EXPECT_TRUE(shared.lease());
}

TEST_P(EveryDeployment, ARecursiveMutexIsFreeOnlyAfterItsLastUnlock) {
    auto lock = mine(Kind::recursive).lockable();
    lock.lock();
    const auto token = lock.lease().token();
    ASSERT_TRUE(lock.try_lock());
    lock.lock();
    EXPECT_EQ(lock.lease().token(), token);
    for (int depth = 3; depth > 0; --depth) {
        EXPECT_TRUE(is_busy(Kind::recursive));
        lock.unlock();
    }
    EXPECT_TRUE(comes_free(Kind::recursive));
    events.await(EventType::released, name_for(Kind::recursive));
    EXPECT_EQ(events.count(EventType::requested, name_for(Kind::recursive)), 1U);
}

TEST_F(OneServer, ReentryNeedsNoServerButFailsAfterALoss) {
    auto lock = mine(Kind::recursive, renewed(short_lease)).lockable();
    const std::lock_guard outer{lock};
    servers.freeze();
    EXPECT_NO_THROW(const std::lock_guard inner{lock});
    servers.thaw();

    delete_key(Kind::recursive);
    events.await(EventType::lost, name_for(Kind::recursive));
    EXPECT_TRUE(fails_with(Errc::lost, [&] { lock.lock(); }));
}

const std::vector<Kind> lockable_kinds{Kind::locked_mutex, Kind::recursive, Kind::writer,
                                       Kind::multi,        Kind::striped,   Kind::pooled};

TEST_P(EveryDeployment, UnlockingALostLockSparesTheThreadThatHasItNow) {
    side_by_side(lockable_kinds, [&](Kind kind) {
        auto lock = mine(kind, renewed(short_lease)).lockable();
        std::unique_lock first{lock};
        for (const auto& key : mine(kind).keys()) servers.erase(key);
        events.await(EventType::lost, event_name(kind));

        std::promise<void> second_locked;
        std::promise<void> first_unlocked;
        auto second = std::async(std::launch::async, [&] {
            const std::unique_lock guard{lock, promptly};
            second_locked.set_value();
            first_unlocked.get_future().wait();
            EXPECT_TRUE(lock.lease());
            EXPECT_TRUE(is_busy(kind));
        });
        second_locked.get_future().wait_for(patience);
        first.unlock();
        first_unlocked.set_value();
        second.get();
        EXPECT_EQ(events.await(EventType::released, event_name(kind)).status, ReleaseStatus::lost);
    });
}

TEST_P(EveryDeployment, AThreadThatEndsHoldingLeavesTheLockToExpireAndNotToItsSuccessor) {
    side_by_side(lockable_kinds, [&](Kind kind) {
        auto lock = mine(kind, renewed(1s)).lockable();
        LeaseView abandoned;
        std::thread{[&] {
            lock.lock();
            abandoned = lock.lease();
        }}.join();
        EXPECT_FALSE(abandoned);

        // The C library gives a new thread the stack, and so the id, of one that has ended.
        std::thread{[&] {
            EXPECT_EQ(lock.lease().token(), 0U);
            const std::unique_lock guard{lock, promptly};
            EXPECT_GT(lock.lease().token(), abandoned.token());
        }}.join();
    });
}

}  // namespace
}  // namespace redlock::test
