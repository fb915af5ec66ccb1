#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "scene.hpp"

// The kinds that several may hold at once: readers and permits.

namespace redlock::test {
namespace {

std::vector<Lease> take_permits(const Semaphore& semaphore, std::size_t count) {
    std::vector<Lease> permits;
    while (permits.size() < count) {
        permits.push_back(semaphore.try_acquire_for(soon));
        EXPECT_NE(permits.back().token(), 0U) << "permit " << permits.size();
    }
    return permits;
}

using Readers = Scene;
REDLOCK_TEST_ON(Readers, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(Readers, ShareWithEachOtherAndExcludeAWriter) {
    const auto table = alice.shared_mutex("a");
    auto first = table.acquire_shared();
    auto second = bob.shared_mutex("a").try_acquire_shared();
    EXPECT_TRUE(second);
    EXPECT_FALSE(is_free(table));
    first.release();
    EXPECT_FALSE(is_free(table));
    second.release();

    auto writer = table.try_acquire_for(soon);
    EXPECT_GT(writer.token(), std::max(first.token(), second.token()));
    EXPECT_FALSE(is_free(bob.shared_mutex("a").readers()));
    EXPECT_FALSE(is_free(table.readers()));
    writer.release();
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Readers, AThreadCannotLockItAgainInEitherWay) {
    auto table = alice.shared_mutex("a");
    {
        const std::shared_lock reading{table};
        EXPECT_TRUE(table.lease().held());
        EXPECT_EQ(error_of([&] { table.lock(); }), Errc::deadlock);
        EXPECT_EQ(error_of([&] { table.lock_shared(); }), Errc::deadlock);
    }
    const std::unique_lock writing{table};
    EXPECT_EQ(error_of([&] { table.lock_shared(); }), Errc::deadlock);
}

TEST_P(Readers, TenThatQueuedBehindAWriterEnterTogetherAndAtOnce) {
    const std::vector<Client> clients{bob, new_client(), new_client()};
    Clock::duration waited{};
    for (int round = 0; round < more_than_polling_allows; ++round) {
        const auto name = std::to_string(round);
        auto writer = alice.shared_mutex(name).acquire();
        std::vector<Waiter> readers;
        while (readers.size() < 10) {
            readers.emplace_back(clients[readers.size() % 3].shared_mutex(name).readers());
        }
        await_places(name, clients.size());
        const auto start = Clock::now();
        writer.release();
        std::vector<Lease> shares;
        while (shares.size() < 10) shares.push_back(readers[shares.size()].take());
        waited += Clock::now() - start;
        for (const auto& share : shares) ASSERT_TRUE(share);
    }
    EXPECT_LT(waited, soon);
}

TEST_P(Readers, ThatQueuedBeforeASecondWriterAllEnterBeforeIt) {
    // A writer ignores the order on a quorum, or before it has subscribed. If it happens to ask
    // just as the lock comes free, it wins, and the round is played again.
    for (const std::string name : {"a", "b", "c", "d", "e"}) {
        auto first_writer = alice.shared_mutex(name).acquire();
        std::vector<Waiter> readers;
        while (readers.size() < 100) readers.emplace_back(bob.shared_mutex(name).readers());
        // A wait that ends as busy shows that the readers have had their refusal.
        EXPECT_FALSE(bob.shared_mutex(name).try_acquire_shared_for(1ms).held());
        await_places(name, 1);
        Waiter second_writer{new_client().shared_mutex(name)};
        await_places(name, 2);
        first_writer.release();
        ASSERT_TRUE(eventually([&] { return readers.front().done() || second_writer.done(); }));
        if (!readers.front().done()) continue;
        std::vector<Lease> shares;
        shares.reserve(readers.size());
        for (auto& reader : readers) shares.push_back(reader.take());
        EXPECT_FALSE(second_writer.done());
        shares.clear();
        EXPECT_TRUE(second_writer.take().held());
        return;
    }
    FAIL() << "the second writer always went first";
}

TEST_P(Readers, AWaitingWriterHoldsBackNewOnesUntilItLeaves) {
    const auto readers = alice.shared_mutex("a").readers();
    const auto early = readers.acquire();
    const Waiter writer{bob.shared_mutex("a")};
    await_places("a", 1);
    EXPECT_FALSE(readers.try_acquire_for(100ms).held());
    Waiter late{readers};
    writer.cancel();
    EXPECT_TRUE(late.take().held());
}

TEST_P(Readers, ThatKeepArrivingDoNotStarveAWriter) {
    // Each share is let go only after the next was tried for, so the name is never free by luck.
    Lease share;
    const auto readers = alice.shared_mutex("a").readers();
    for (const auto wait : {0ms, 20ms}) {
        const Background relay{1, [&](std::size_t) { share = readers.try_acquire_for(wait); }};
        ASSERT_TRUE(eventually([&] { return relay.steps() > 5; }));
        EXPECT_TRUE(bob.shared_mutex("a").try_acquire_for(soon).held());
    }
}

TEST_P(Readers, ACrashedShareExpiresWhileAnotherIsRenewed) {
    auto live = bob.shared_mutex("a", renewed(3s)).acquire_shared();
    const auto crashed = alice.shared_mutex("a", fixed(1s)).acquire_shared();
    const auto first_end = live.valid_until();
    ASSERT_TRUE(eventually([&] { return live.valid_until() > first_end + 1500ms; }));
    EXPECT_EQ(redis.command("lock:a", {"ZCOUNT", "lock:a", "0", "+inf"}).integer, 1);
    EXPECT_FALSE(is_free(alice.shared_mutex("a")));
    EXPECT_EQ(live.release(), ReleaseStatus::released);
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Readers, AShortShareNeitherCutsNorOutlastsALongOne) {
    auto lengthy = bob.shared_mutex("a", fixed(10min)).acquire_shared();
    const auto brief = alice.shared_mutex("a", fixed(1s)).acquire_shared();
    EXPECT_GT(redis.command("lock:a", {"PTTL", "lock:a"}).integer, 60'000);
    lengthy.release();
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Readers, NeverOverlapAWriter) {
    Occupancy reading;
    Occupancy writing;
    in_threads(8, [&](std::size_t index) {
        auto table = (index % 2 == 0 ? alice : bob).shared_mutex("a");
        for (std::size_t turn = index; turn < index + 20; ++turn) {
            if (turn % 4 == 0) {
                const std::unique_lock guard{table};
                writing.visit();
                EXPECT_EQ(reading.inside(), 0);
            } else {
                const std::shared_lock guard{table};
                reading.visit();
                EXPECT_EQ(writing.inside(), 0);
            }
        }
    });
    EXPECT_EQ(writing.most(), 1);
    EXPECT_TRUE(nothing_is_left());
}

using Permits = Scene;
REDLOCK_TEST_ON(Permits, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(Permits, OneTryFindsTheOnlyFreeOne) {
    auto permits = take_permits(alice.semaphore("a", 12), 12);
    const auto vendor = bob.semaphore("a", 12);
    for (auto& permit : permits) {
        EXPECT_FALSE(is_free(vendor));
        permit.release();
        permit = vendor.try_acquire();
        ASSERT_TRUE(permit);
    }
    permits.clear();
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Permits, AnotherCountIsAConflictWhileAnyIsOut) {
    auto permit = alice.semaphore("a", 3).acquire();
    for (const std::size_t count : {2U, 4U}) {
        EXPECT_EQ(error_of([&] { static_cast<void>(bob.semaphore("a", count).acquire()); }),
                  Errc::conflict);
    }
    EXPECT_EQ(permit.release(), ReleaseStatus::released);
    ASSERT_TRUE(nothing_is_left());
    EXPECT_TRUE(is_free(bob.semaphore("a", 4)));
}

TEST_P(Permits, DoNotMixWithReadersOfTheSameName) {
    auto lease = alice.semaphore("a", 3).acquire();
    EXPECT_FALSE(is_free(bob.shared_mutex("a").readers()));
    lease.release();
    lease = alice.shared_mutex("a").acquire_shared();
    EXPECT_FALSE(is_free(bob.semaphore("a", 3)));
}

TEST_P(Permits, ExactlyAllComeBackWhenEveryHolderCrashes) {
    const auto crashed = take_permits(alice.semaphore("a", 4, fixed(1s)), 4);
    const auto permits = take_permits(bob.semaphore("a", 4), 4);
    for (const auto& permit : crashed) EXPECT_FALSE(permit);
    for (const auto& permit : permits) EXPECT_TRUE(permit);
    EXPECT_FALSE(is_free(bob.semaphore("a", 4)));
}

TEST_P(Permits, EachReleaseLetsOneWaiterInAtOnce) {
    auto permits = take_permits(alice.semaphore("a", 2), 2);
    Clock::duration waited{};
    for (int round = 0; round < more_than_polling_allows; ++round) {
        const auto vendor = (round % 2 == 0 ? bob : alice).semaphore("a", 2);
        Waiter first{vendor};
        Waiter second{vendor};
        await_places("a", 1);
        const auto start = Clock::now();
        permits.clear();
        permits.push_back(first.take());
        permits.push_back(second.take());
        waited += Clock::now() - start;
        ASSERT_FALSE(is_free(vendor));
        await_places("a", 0);
    }
    EXPECT_LT(waited, soon);
}

TEST_P(Permits, AreNeverOverTheLimitUnderContention) {
    Occupancy calling;
    in_threads(8, [&](std::size_t) {
        const auto vendor = new_client().semaphore("a", 3);
        for (int turn = 0; turn < 15; ++turn) {
            const auto permit = vendor.try_acquire_for(patience);
            ASSERT_TRUE(permit);
            calling.visit(5ms);
        }
    });
    EXPECT_LE(calling.most(), 3);
    EXPECT_TRUE(nothing_is_left());
}

using QuorumPermits = Scene;
REDLOCK_TEST_ON(QuorumPermits, Topology::quorum);

TEST_P(QuorumPermits, AHundredSimultaneousTriesGetAHundredFreeOnes) {
    std::vector<Waiter> tries;
    while (tries.size() < 100) {
        tries.emplace_back((tries.size() % 2 == 0 ? alice : bob).semaphore("a", 100), 0ms);
    }
    std::vector<Lease> permits;
    for (auto& each : tries) {
        if (auto permit = each.take()) permits.push_back(std::move(permit));
    }
    EXPECT_EQ(permits.size(), 100U);
    EXPECT_FALSE(is_free(alice.semaphore("a", 100)));
}

TEST_P(QuorumPermits, ATryGetsPastSeatsThatOnlyAMinorityOffers) {
    for (int round = 0; round < 8; ++round) {
        const auto name = std::to_string(round);
        // Each of five holders has its seat on three servers. Only the sixth seat is free.
        for (std::size_t seat = 0; seat < 5; ++seat) {
            const auto number = std::to_string(seat);
            for (std::size_t server = seat; server < seat + 3; ++server) {
                redis.server(server % 5)
                    .command({"ZADD", "lock:" + name, "-1", "permits=6", "9e12", "#" + number,
                              "9e12", "holder seat=" + number});
            }
        }
        EXPECT_TRUE(alice.semaphore(name, 6).try_acquire());
    }
}

TEST_P(QuorumPermits, TheSearchForAFreeOneCostsNoMoreAmongThousands) {
    const auto commands_per_script = [&](std::size_t permits) {
        const auto name = std::to_string(permits);
        // Every seat but the last has a holder, as docs/key-format.md lays them out.
        Command fill{"ZADD", "lock:" + name, "-1", "permits=" + name};
        for (std::size_t seat = 0; seat + 1 < permits; ++seat) {
            const auto number = std::to_string(seat);
            fill.insert(fill.end(), {"9e12", "#" + number, "9e12", "holder seat=" + number});
        }
        redis.command_on_masters(fill);
        redis.command_on_masters({"CONFIG", "RESETSTAT"});
        static_cast<void>(alice.semaphore(name, permits).try_acquire());
        const auto commands = calls({"zscore", "zadd", "zcount", "zrange", "zrangebyscore"});
        return commands / calls();
    };
    // With no list of free seats to start from, a script looks at 512 at most.
    EXPECT_LT(commands_per_script(16'000), 560);
    EXPECT_LT(commands_per_script(32'000), 560);
}

TEST_P(QuorumPermits, ThreeMajoritiesDoNotShareTwoPermits) {
    // No server is in all three majorities, so counting on each would let all three in.
    const Detour first{redis};
    const Detour second{redis};
    const Detour third{redis};
    const auto without = [](const Detour& detour, std::size_t one, std::size_t other) {
        detour.to(one).refuse();
        detour.to(other).refuse();
        return detour.client().semaphore("a", 2);
    };
    auto one = without(first, 3, 4).try_acquire_for(soon);
    const auto two = without(second, 0, 1).try_acquire_for(soon);
    ASSERT_TRUE(one && two);
    const auto vendor = without(third, 1, 2);
    EXPECT_FALSE(vendor.try_acquire_for(300ms).held());
    one.release();
    EXPECT_TRUE(vendor.try_acquire_for(soon).held());
}

}  // namespace
}  // namespace redlock::test
