// Taking a lock: exclusion, tokens, waiting, cancelling, and what the observer is told.

#include <atomic>
#include <future>
#include <thread>

#include "integration/suite/fixtures.hpp"
#include "integration/suite/tape.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

/// A free lock needs no wait, but a period as short as the suite's can end during one attempt.
std::chrono::milliseconds wait_for_free(Kind kind) { return kind == Kind::period ? promptly : 0ms; }

TEST_P(EveryKind, ExcludesAnotherClientUntilItIsReleased) {
    const auto lock = mine(kind);
    auto hold = lock.try_for(wait_for_free(kind));
    ASSERT_TRUE(hold);
    EXPECT_TRUE(is_busy(kind));
    EXPECT_TRUE(hold);
    EXPECT_NO_THROW(hold.check());

    hold.release();
    EXPECT_FALSE(hold);
    EXPECT_TRUE(fails_with(Errc::lost, [&] { hold.check(); }));
    EXPECT_TRUE(comes_free(kind));
}

TEST_P(EveryKind, LeavesOtherNamesAndPrefixesFree) {
    auto options = patient();
    options.key_prefix += "tenant:";
    const auto hold = mine(kind).take();
    EXPECT_TRUE(AnyLock(other, rival_of(kind), name + "another").try_for(wait_for_free(kind)));
    EXPECT_TRUE(AnyLock(servers.client(options), rival_of(kind), name_for(kind))
                    .try_for(wait_for_free(kind)));
    EXPECT_TRUE(is_busy(kind));
}

TEST_P(EveryKind, TokensRiseFromHolderToHolder) {
    std::uint64_t last = 0;
    for (const bool my_turn : {true, true, false, true, false, false}) {
        auto hold = (my_turn ? mine(kind) : theirs(kind)).take();
        const auto token = hold.token();
        EXPECT_GT(token, last);
        hold.release();
        EXPECT_EQ(hold.token(), token);
        last = token;
    }
    EXPECT_LT(last, std::uint64_t{1} << 53);
}

TEST(Tokens, RiseFromACounterThatIsAheadOfTheClock) {
    const Server server;
    const Client client{server.url(), patient()};
    std::uint64_t last = 8'000'000'000'000'000;
    server.command({"SET", "lock:~redlock~{3560}token", std::to_string(last)});
    for (const auto kind : kinds({})) {
        for (const char* round : {"first", "second"}) {
            const auto token = AnyLock(client, kind, to_string(kind) + round).take().token();
            EXPECT_GT(token, last) << to_string(kind);
            last = token;
        }
    }
}

TEST_P(EveryKind, ContendersNeverOverlapHoweverTheyWait) {
    constexpr int whole_room = 100;
    std::atomic<int> room_taken{0};
    std::atomic<std::uint64_t> last_token{0};
    const auto contend = [&](const AnyLock& lock, bool shared) {
        const int room = shared ? 1 : whole_room;
        for (int round = 0; round < (kind == Kind::period ? 1 : 3); ++round) {
            const auto hold = lock.take();
            EXPECT_LE(room_taken += room, whole_room);
            if (!shared) {
                EXPECT_LT(last_token.exchange(hold.token()), hold.token());
            }
            std::this_thread::sleep_for(1ms);
            room_taken -= room;
        }
    };
    std::vector<std::future<void>> contenders;
    for (const auto& options : each_wait()) {
        contenders.push_back(
            std::async(std::launch::async, contend, mine(kind, options), kind == Kind::reader));
        contenders.push_back(std::async(std::launch::async, contend, theirs(kind, options), false));
    }
    for (auto& contender : contenders) contender.get();
}

TEST_P(EveryKind, AWaiterGetsTheLockOnceItIsReleased) {
    for (const auto& options : each_wait()) {
        SCOPED_TRACE(static_cast<int>(options.wait));
        auto first = theirs(kind).take();
        auto waiter =
            std::async(std::launch::async, [&] { return mine(kind, options).take().token(); });
        EXPECT_EQ(waiter.wait_for(30ms), std::future_status::timeout);
        first.release();
        EXPECT_GT(waiter.get(), first.token());
    }
}

TEST_P(EveryKind, ATimedWaitEndsBusyAndNoSoonerThanAsked) {
    const auto hold = theirs(kind).take();
    for (const auto& options : each_wait()) {
        SCOPED_TRACE(static_cast<int>(options.wait));
        const auto start = Clock::now();
        EXPECT_EQ(mine(kind, options).try_for(30ms).token(), 0U);
        EXPECT_GE(Clock::now() - start, 30ms);
    }
    EXPECT_GE(events.await(EventType::busy, event_name(kind)).elapsed, 30ms);
    EXPECT_EQ(events.count(EventType::acquired, event_name(kind)), 0U);
}

TEST_P(EveryKind, TheObserverFollowsARequestToItsRelease) {
    LockOptions options;
    options.group = "stock";
    const auto token = mine(kind, options).take().token();

    ASSERT_EQ(events.until(EventType::released, event_name(kind)),
              (std::vector{EventType::requested, EventType::acquired, EventType::released}));
    const auto told = events.about(event_name(kind));
    for (const auto& event : told) {
        EXPECT_EQ(event.id, told[0].id);
        EXPECT_EQ(event.group, "stock");
    }
    EXPECT_EQ(told[1].token, token);
    EXPECT_EQ(told[2].token, token);
    EXPECT_EQ(told[2].status, ReleaseStatus::released);
}

TEST_P(EveryKind, ClosingTheClientEndsWaitsAndRefusesNewOnes) {
    auto hold = theirs(kind).take();
    const auto lock = mine(kind);
    auto waiter = std::async(std::launch::async, [&] {
        return fails_with(Errc::cancelled, [&] { lock.try_for(std::chrono::hours::max()); });
    });
    events.await(EventType::requested, event_name(kind));
    Client{client}.close();
    EXPECT_TRUE(waiter.get());
    EXPECT_EQ(events.await(EventType::failed, event_name(kind)).error, Errc::cancelled);

    hold.release();
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] { lock.try_for(0s); }));
}

TEST_P(EveryKind, AnotherLibrarysKeyMeansBusyAndIsLeftAlone) {
    const auto key = mine(kind).keys().back();
    take_key(kind);
    EXPECT_EQ(mine(kind).try_for(0s).token(), 0U);
    EXPECT_EQ(servers.command(key, {"GET", key}).text, "intruder");
    delete_key(kind);
}

TEST_P(EveryKind, LateCopiesOfAnEarlierHoldsCommandsLeaveTheNextHoldAlone) {
    Tape tape{servers};
    mine(kind).take();
    wait_for("the release", [&] { return keys().empty(); });
    ASSERT_GE(tape.record(), 2U);

    const auto next = mine(kind).take();
    tape.replay();
    EXPECT_TRUE(is_busy(kind));
    // A copy that finds the lock busy takes a place in the queue, which would expire in seconds.
    for (const auto& key : servers.lock_keys("*~redlock~*" + name + "*")) servers.erase(key);
}

TEST_P(EveryKind, ARepeatedAcquireMakesNoSecondHold) {
    LockOptions unqueued;
    unqueued.wait = Wait::retry;
    Tape tape{servers};
    {
        const auto hold = mine(kind, unqueued).take();
        ASSERT_GE(tape.record(), 1U);
        tape.replay();
    }
    EXPECT_TRUE(comes_free(kind));
}

/// An asynchronous acquire, and its result. The callback can only be moved.
struct Request {
    Request(const AnyLock& lock, Timeout wait) {
        std::promise<AcquireResult> promise;
        outcome = promise.get_future();
        pending = lock.leases().async_acquire(
            wait, [promise = std::move(promise),
                   caller = std::this_thread::get_id()](AcquireResult result) mutable {
                EXPECT_NE(std::this_thread::get_id(), caller);
                promise.set_value(std::move(result));
            });
    }

    std::future<AcquireResult> outcome;
    PendingAcquire pending;
};

TEST_P(EveryAcquirable, AnAsynchronousWaitGetsTheLockOnceItIsReleased) {
    auto first = theirs(kind).take();
    Request request{mine(kind), promptly};
    request.pending.detach();
    EXPECT_EQ(request.outcome.wait_for(30ms), std::future_status::timeout);
    first.release();

    const auto lease = request.outcome.get().get();
    EXPECT_GT(lease.token(), first.token());
    EXPECT_TRUE(is_busy(kind));
}

TEST_P(EveryAcquirable, AnAsynchronousWaitThatRunsOutGivesAnEmptyLease) {
    const auto hold = theirs(kind).take();
    Request request{mine(kind), 20ms};
    auto result = request.outcome.get();
    EXPECT_FALSE(result.error());
    EXPECT_EQ(result.get().token(), 0U);
    EXPECT_FALSE(request.pending.cancel());
}

TEST_P(EveryAcquirable, CancellingDroppingTheHandleOrClosingEndsAnAsynchronousWait) {
    const auto hold = theirs(kind).take();
    const auto lock = mine(kind);
    Request cancelled{lock, patience};
    Request dropped{lock, patience};
    Request closed{lock, patience};

    EXPECT_TRUE(cancelled.pending.cancel());
    EXPECT_TRUE(fails_with(Errc::cancelled, [&] { Hold{cancelled.outcome.get().get()}; }));
    dropped.pending = {};
    EXPECT_EQ(dropped.outcome.get().error(), Errc::cancelled);
    EXPECT_EQ(closed.outcome.wait_for(0s), std::future_status::timeout);
    client.close();
    EXPECT_EQ(closed.outcome.get().error(), Errc::cancelled);
}

TEST_P(EveryAcquirable, AGrantThatNobodyTakesIsReleased) {
    const auto pending = mine(kind).leases().async_acquire(promptly, [](AcquireResult) {});
    events.await(EventType::acquired, event_name(kind));
    EXPECT_TRUE(comes_free(kind));
}

TEST_P(EveryAcquirable, ALeaseExcludesAnotherOnTheSameThread) {
    const auto hold = mine(kind).take();
    EXPECT_EQ(AnyLock(client, rival_of(kind), name_for(kind)).try_for(5ms).token(), 0U);
}

TEST_P(EveryDeployment, AcquiresThatRaceTheirCancelsLeaveNoKeyAndNoRenewal) {
    const int rounds = GetParam() == Topology::single ? 1'250 : 50;
    client = servers.client(patient());
    client.ping();
    side_by_side(kinds({Kind::locked_mutex, Kind::recursive}), [&](Kind kind) {
        for (int round = 0; round < rounds; ++round) {
            // A forgotten long lease shows as a key, and a forgotten short one as a renewal.
            const auto options = round % 3 == 0 ? LockOptions{} : renewed(short_lease);
            Request request{mine(kind, options), promptly};
            request.outcome.wait_for(round % 10 * 100us);
            const bool cancelled = request.pending.cancel();
            ASSERT_EQ(request.outcome.get().error() == Errc::cancelled, cancelled);
        }
    });
    ASSERT_TRUE(eventually([&] { return keys().empty(); }, promptly));

    Tape tape{servers};
    const auto quiet_for_a_renewal_period = [&] {
        std::this_thread::sleep_for(short_lease / 2);
        return tape.record() == 0;
    };
    EXPECT_TRUE(eventually(quiet_for_a_renewal_period, promptly));
}

TEST_F(OneServer, APoolThatWinsANameYieldsItToAWaiterOfItsOwnClient) {
    auto first = theirs(Kind::pooled).take();
    const auto pooled = mine(Kind::pooled);
    const auto places = [&] { return other.inspect(name_for(Kind::pooled)).waiters.size(); };

    Request winner{pooled, promptly};
    wait_for("a place", [&] { return places() == 1; });
    Request plain{AnyLock{client, Kind::mutex, name_for(Kind::pooled)}, promptly};
    wait_for("a second place", [&] { return places() == 2; });
    first.release();
    EXPECT_TRUE(winner.outcome.get().get().held());
    EXPECT_TRUE(plain.outcome.get().get().held());
}

TEST_F(OneServer, WaitsTakeAnyDurationOrTimePoint) {
    auto mutex = client.mutex(name);
    auto hold = other.mutex(name).acquire();
    EXPECT_FALSE(mutex.try_lock_for(-1h));
    EXPECT_FALSE(mutex.try_lock_for(std::chrono::hours::min()));
    EXPECT_FALSE(mutex.try_lock_for(std::chrono::duration<double>{0.001}));
    EXPECT_FALSE(mutex.try_lock_until(Clock::time_point::min()));
    const auto end = std::chrono::system_clock::now() + 20ms;
    EXPECT_EQ(mutex.try_acquire_until(end).token(), 0U);
    EXPECT_GE(std::chrono::system_clock::now(), end);

    auto waiter = std::async(std::launch::async, [&] {
        return mutex.try_acquire_until(Clock::time_point::max()).held();
    });
    EXPECT_EQ(waiter.wait_for(50ms), std::future_status::timeout);
    hold.release();
    EXPECT_TRUE(waiter.get());
    EXPECT_TRUE(mutex.try_acquire_for(std::chrono::duration<double>::max()).held());
    EXPECT_TRUE(mutex.try_acquire_for(1ns).held());
}

TEST_F(OneServer, PollersKeepToTheirPauses) {
    const auto hold = other.mutex(name).acquire();
    const auto attempts_in_400ms = [&](Wait wait, std::chrono::milliseconds delay) {
        LockOptions options;
        options.wait = wait;
        options.retry_delay = delay;
        Tape tape{servers};
        EXPECT_EQ(client.mutex(name, options).try_acquire_for(400ms).token(), 0U);
        return tape.record();
    };
    EXPECT_LE(attempts_in_400ms(Wait::retry, 100ms), 6U);
    // Nine doublings of 1 ms pass 400 ms. Jitter shortens the pauses.
    EXPECT_LE(attempts_in_400ms(Wait::backoff, 1ms), 20U);
}

TEST_F(OneServer, AFreeLockCostsOneCommandToTakeAndOneToRelease) {
    client.ping();
    for (const auto kind : kinds({Kind::multi, Kind::period, Kind::pooled})) {
        SCOPED_TRACE(to_string(kind));
        CommandLog log{servers.server(0)};
        auto hold = mine(kind).take();
        // A heartbeat may fall in between, and names no lock.
        EXPECT_EQ(log.take_count(name), 1U);
        hold.release();
        EXPECT_EQ(log.take_count(name), 1U);
    }
}

}  // namespace
}  // namespace redlock::test
