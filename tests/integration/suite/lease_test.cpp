// Holding a lock: validity, the watchdog, extension, loss and release.

#include <algorithm>
#include <future>
#include <thread>

#include "integration/suite/fixtures.hpp"
#include "integration/suite/tape.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

/// Gives the time at which the hold's loss callback ran.
std::future<Clock::time_point> time_of_loss(const LeaseView& hold) {
    std::promise<Clock::time_point> promise;
    auto future = promise.get_future();
    hold.on_lost([promise = std::move(promise)]() mutable { promise.set_value(Clock::now()); });
    return future;
}

bool comes(const std::future<Clock::time_point>& loss) {
    return loss.wait_for(patience) == std::future_status::ready;
}

std::chrono::milliseconds time_to_live(const Deployment& servers, const std::string& key) {
    // On a quorum, the median is what a majority has at least.
    std::vector<long long> times;
    for (const auto* owner : servers.owners(key)) {
        times.push_back(owner->command({"PTTL", key}).integer);
    }
    std::sort(times.begin(), times.end());
    return std::chrono::milliseconds{times.at(times.size() / 2)};
}

TEST_P(EveryKind, IsValidForItsLeaseLessDriftAndItsKeysExpireWithIt) {
    const auto lock = mine(kind, renewed(100s));
    const auto before = Clock::now();
    const auto hold = lock.take();
    const auto after = Clock::now();
    EXPECT_LE(hold.valid_until(), after + 99s);
    EXPECT_GE(hold.valid_until(), before + 98s);
    for (const auto& key : lock.keys()) {
        const auto left = time_to_live(servers, key);
        EXPECT_GE(Clock::now() + left, hold.valid_until());
        EXPECT_LE(left, 101s);
    }
}

TEST_P(EveryKind, AHoldOutlivesItsLockObjectAndItsClientHandle) {
    auto hold = AnyLock{servers.client(patient()), kind, name_for(kind)}.take();
    EXPECT_TRUE(hold);
    EXPECT_TRUE(is_busy(kind));
    hold.release();
    EXPECT_LE(hold.valid_until(), Clock::now());
}

TEST_P(EveryAcquirable, ExtendingLengthensALeaseAndNeverShortensIt) {
    const auto lock = mine(kind);
    auto hold = lock.take();
    const auto start = Clock::now();
    ASSERT_TRUE(hold.lease().extend(100s));
    EXPECT_GE(hold.valid_until(), start + 100s);

    EXPECT_TRUE(hold.lease().extend(1s));
    EXPECT_GE(hold.valid_until(), start + 100s);
    for (const auto& key : lock.keys()) {
        const auto left = time_to_live(servers, key);
        EXPECT_GE(Clock::now() + left, hold.valid_until());
    }
}

TEST_P(EveryAcquirable, ALossIsFinalAndIsToldOnceToEachCallbackAndTheObserver) {
    auto hold = mine(kind).take();
    const auto early = time_of_loss(hold);
    delete_key(kind);
    EXPECT_FALSE(hold.lease().extend(60s));
    EXPECT_FALSE(hold);
    EXPECT_TRUE(fails_with(Errc::lost, [&] { hold.check(); }));
    EXPECT_LE(hold.valid_until(), Clock::now());
    EXPECT_TRUE(comes(early));
    EXPECT_TRUE(comes(time_of_loss(hold)));

    EXPECT_FALSE(hold.lease().extend(60s));
    EXPECT_LT(time_to_live(servers, mine(kind).keys().back()), 0ms);
    EXPECT_EQ(hold.lease().release(), ReleaseStatus::lost);
    EXPECT_EQ(events.until(EventType::released, event_name(kind)).back(), EventType::released);
    EXPECT_EQ(events.count(EventType::lost, event_name(kind)), 1U);
}

TEST_P(EveryAcquirable, ALeaseMovesBetweenThreadsAndIsReleasedOnce) {
    auto lease =
        std::async(std::launch::async, [&] { return mine(kind).leases().acquire(); }).get();
    EXPECT_TRUE(lease);
    EXPECT_EQ(lease.release(), ReleaseStatus::released);

    const auto next = theirs(kind).take();
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    EXPECT_FALSE(lease.extend(60s));
    EXPECT_EQ(mine(kind).try_for(0s).token(), 0U);
}

TEST_P(EveryDeployment, ReleasingAfterAnUnnoticedLossSaysLostAndSparesTheNewHolder) {
    // A pool keeps the name, so its release does not ask the server.
    side_by_side(kinds({Kind::pooled}), [&](Kind kind) {
        auto hold = mine(kind).take();
        for (const auto& key : mine(kind).keys()) servers.erase(key);
        const auto next = theirs(kind).take();
        hold.release();
        EXPECT_EQ(events.await(EventType::released, event_name(kind)).status, ReleaseStatus::lost);
        EXPECT_EQ(mine(kind).try_for(0s).token(), 0U);
    });
}

TEST_P(EveryDeployment, TheWatchdogKeepsALockPastItsLeaseEvenOnceTheClientIsClosed) {
    const auto holds = hold_each(kinds(), renewed(short_lease));
    client.close();
    std::this_thread::sleep_for(short_lease * 5 / 4);
    for (const auto& hold : holds) EXPECT_TRUE(hold);
    for (const auto kind : kinds()) {
        SCOPED_TRACE(to_string(kind));
        EXPECT_TRUE(is_busy(kind));
        EXPECT_GE(events.count(EventType::renewed, event_name(kind)), 1U);
    }
}

TEST_P(EveryDeployment, AFixedLeaseEndsHereBeforeAnotherClientGetsTheLock) {
    side_by_side(kinds({Kind::pooled}), [&](Kind kind) {
        const auto hold = mine(kind, fixed(1s)).take();
        const auto deadline = hold.valid_until();
        auto loss = time_of_loss(hold);

        const auto next = theirs(kind).take();
        EXPECT_FALSE(hold);
        EXPECT_GT(next.token(), hold.token());
        ASSERT_TRUE(comes(loss));
        EXPECT_GE(loss.get(), deadline - 10ms);
        EXPECT_EQ(events.count(EventType::renewed, event_name(kind)), 0U);
    });
}

TEST_P(EveryDeployment, AHolderThatRunsOutOfRenewalsLosesTheLock) {
    side_by_side(kinds({Kind::pooled}), [&](Kind kind) {
        auto options = renewed(short_lease);
        options.max_renewals = 1;
        const auto hold = mine(kind, options).take();
        EXPECT_TRUE(comes_free(kind));
        EXPECT_FALSE(hold);
        EXPECT_EQ(events.until(EventType::lost, event_name(kind)),
                  (std::vector{EventType::requested, EventType::acquired, EventType::renewed,
                               EventType::lost}));
    });
}

TEST_P(EveryDeployment, ATakenKeyIsALossAtTheNextRenewalAndIsLeftAlone) {
    side_by_side(kinds(), [&](Kind kind) {
        const auto key = mine(kind).keys().back();
        {
            const auto hold = mine(kind, renewed(4500ms)).take();
            const auto second_renewal = hold.valid_until() - 1500ms;
            auto loss = time_of_loss(hold);
            take_key(kind);
            ASSERT_TRUE(comes(loss));
            EXPECT_LT(loss.get(), second_renewal);
        }
        for (const auto* owner : servers.owners(key)) {
            EXPECT_EQ(owner->command({"GET", key}).text, "intruder");
            EXPECT_EQ(owner->command({"PTTL", key}).integer, -1);
        }
        delete_key(kind);
    });
}

TEST_P(EveryDeployment, ADeletedKeyIsALossAndTheNextHoldOfTheNameIsRenewed) {
    side_by_side(kinds(), [&](Kind kind) {
        const auto lock = mine(kind, renewed(short_lease));
        auto lost = lock.take();
        const auto loss = time_of_loss(lost);
        delete_key(kind);
        ASSERT_TRUE(comes(loss));
        lost.release();

        const auto again = lock.take();
        std::this_thread::sleep_for(short_lease + 100ms);
        EXPECT_TRUE(again);
        EXPECT_FALSE(lost);
        EXPECT_TRUE(is_busy(kind));
    });
}

TEST_P(EveryDeployment, ALockSurvivesHalfALeaseOfSilenceAndKilledConnections) {
    constexpr auto lease = 3s;
    auto options = hasty();
    options.command_timeout = 500ms;
    client = servers.client(events.watching(options));
    const auto holds = hold_each(kinds(), renewed(lease));
    servers.freeze();
    std::this_thread::sleep_for(lease / 2.0);
    servers.thaw();
    for (int leases = 0; leases < 3; ++leases) {
        servers.kill_connections();
        std::this_thread::sleep_for(lease);
    }
    for (const auto& hold : holds) EXPECT_TRUE(hold);
    for (const auto kind : kinds()) EXPECT_TRUE(is_busy(kind)) << to_string(kind);
}

TEST_P(EveryDeployment, AnAcquireOrRenewalThatLandsAfterAnExtensionKeepsTheLongerExpiry) {
    const auto extendable = kinds({Kind::locked_mutex, Kind::recursive});
    Tape tape{servers};
    auto holds = hold_each(extendable, renewed(short_lease));
    for (const auto kind : extendable) events.await(EventType::renewed, event_name(kind));
    ASSERT_GT(tape.record(), extendable.size());

    for (auto& hold : holds) ASSERT_TRUE(hold.lease().extend(100s));
    tape.replay();
    for (const auto kind : extendable) {
        SCOPED_TRACE(to_string(kind));
        for (const auto& key : mine(kind).keys()) EXPECT_GT(time_to_live(servers, key), 50s);
        // A share has a deadline of its own, besides its key's.
        EXPECT_GT(other.inspect(event_name(kind)).holders.at(0).time_left.value(), 50s);
    }
}

TEST_P(EveryDeployment, AWaiterThatWinsAfterThreeLeasesHasAWholeLease) {
    constexpr auto lease = 1500ms;
    side_by_side(kinds(), [&](Kind kind) {
        auto first = theirs(kind).take();
        auto waiter = std::async(std::launch::async,
                                 [&] { return mine(kind, renewed(lease)).take().valid_until(); });
        std::this_thread::sleep_for(3 * lease);
        const auto released = Clock::now();
        first.release();
        // The winning attempt may have been on its way already.
        EXPECT_GT(waiter.get(), released + lease / 2);
    });
}

TEST_F(OneServer, AssigningToALeaseReleasesWhatItHeld) {
    auto lease = mine(Kind::mutex).leases().acquire();
    const auto first = lease.view();
    lease = mine(Kind::writer).leases().acquire();
    EXPECT_FALSE(first);
    EXPECT_FALSE(is_busy(Kind::mutex));
    EXPECT_TRUE(is_busy(Kind::writer));
}

TEST(EmptyLease, HoldsNothing) {
    Lease lease;
    EXPECT_FALSE(lease);
    EXPECT_FALSE(lease.view());
    EXPECT_EQ(lease.token(), 0U);
    EXPECT_LE(lease.valid_until(), Clock::now());
    EXPECT_FALSE(lease.extend(1s));
    EXPECT_TRUE(fails_with(Errc::lost, [&] { lease.check(); }));
    EXPECT_EQ(lease.release(), ReleaseStatus::lost);
}

}  // namespace
}  // namespace redlock::test
