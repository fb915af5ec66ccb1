#include <ctime>
#include <mutex>
#include <thread>

#include "scene.hpp"
#include "support/command_log.hpp"

namespace redlock::test {
namespace {

class Waiting : public Scene {
protected:
    /// Passes a lock back and forth, each time to a client that already waits.
    void expect_prompt_hand_overs() {
        auto lease = alice.mutex("a").acquire();
        Clock::duration waited{};
        for (int turn = 0; turn < more_than_polling_allows; ++turn) {
            Waiter next{(turn % 2 == 0 ? bob : alice).mutex("a")};
            await_places("a", 1);
            const auto start = Clock::now();
            lease.release();
            lease = next.take();
            waited += Clock::now() - start;
            ASSERT_TRUE(lease);
            await_places("a", 0);
        }
        EXPECT_LT(waited, soon);
    }
};
REDLOCK_TEST_ON(Waiting, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(Waiting, AReleaseWakesTheWaiterAtOnce) {
    expect_prompt_hand_overs();
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Waiting, ASilentReleaseIsNoticed) {
    ASSERT_TRUE(foreign_try_lock("a"));
    Waiter waiter{bob.mutex("a")};
    await_places("a", 1);
    EXPECT_FALSE(waiter.done());
    foreign_unlock("a");
    EXPECT_TRUE(waiter.take().held());
}

TEST_P(Waiting, AnExpiryIsNoticedWhenItFallsDue) {
    const auto start = Clock::now();
    for (int round = 0; round < more_than_polling_allows; ++round) {
        const auto name = std::to_string(round);
        ASSERT_TRUE(foreign_try_lock(name, 60ms));
        ASSERT_TRUE(bob.mutex(name).try_acquire_for(soon).held());
    }
    EXPECT_LT(Clock::now() - start, soon);
}

TEST_P(Waiting, ACutSubscriptionIsSurvivedAndRenewed) {
    auto lease = alice.mutex("a").acquire();
    Waiter waiter{bob.mutex("a")};
    await_places("a", 1);
    await_subscriber("a");
    redis.command_on_masters({"CLIENT", "KILL", "TYPE", "pubsub"});
    lease.release();
    EXPECT_TRUE(waiter.take().held());
    expect_prompt_hand_overs();
}

TEST_P(Waiting, AWaiterWhoseTimeRunsOutLeavesTheQueue) {
    const auto lease = alice.mutex("a").acquire();
    const auto start = Clock::now();
    EXPECT_FALSE(bob.mutex("a").try_acquire_for(100ms).held());
    EXPECT_GE(Clock::now() - start, 100ms);
    EXPECT_TRUE(eventually([&] { return redis.lock_keys().size() == 1; }, soon));
}

TEST_P(Waiting, AHeadThatCancelsPassesItsTurnOn) {
    const auto carol = new_client();
    Clock::duration waited{};
    for (int round = 0; round < more_than_polling_allows; ++round) {
        const auto name = std::to_string(round);
        auto lease = alice.mutex(name).acquire();
        auto head = bob.mutex(name).async_acquire(patience, [](AcquireResult) {});
        await_places(name, 1);
        Waiter second{carol.mutex(name)};
        await_places(name, 2);
        const auto start = Clock::now();
        if (round % 2 == 0) head.cancel();
        lease.release();
        head.cancel();
        ASSERT_TRUE(second.take().held());
        waited += Clock::now() - start;
    }
    EXPECT_LT(waited, soon);
}

TEST_P(Waiting, ConstantTriesDoNotStarveAWaiter) {
    const Background tries{2, [&](std::size_t) {
                               if (const auto lease = alice.mutex("a").try_acquire()) {
                                   std::this_thread::sleep_for(2ms);
                               }
                           }};
    ASSERT_TRUE(eventually([&] { return tries.steps() > 10; }));
    for (int turn = 0; turn < 5; ++turn) ASSERT_TRUE(bob.mutex("a").try_acquire_for(soon).held());
}

TEST_P(Waiting, ClientsThatAskTogetherAllGetTheirTurns) {
    Occupancy section;
    in_threads(8, [&](std::size_t) {
        const auto mutex = new_client().mutex("a");
        for (int turn = 0; turn < 10; ++turn) {
            const auto lease = mutex.try_acquire_for(patience);
            ASSERT_TRUE(lease);
            section.visit();
        }
    });
    EXPECT_EQ(section.most(), 1);
    EXPECT_TRUE(nothing_is_left());
}

using QueueOrder = Scene;
REDLOCK_TEST_ON(QueueOrder, Topology::single, Topology::cluster);

TEST_P(QueueOrder, AReleaseWakesOnlyTheHead) {
    auto lease = alice.mutex("a").acquire();
    std::vector<Waiter> waiters;
    for (std::size_t i = 1; i <= 6; ++i) {
        waiters.emplace_back(new_client().mutex("a", fixed(10min)));  // It is not handed over.
        await_places("a", i);
    }
    lease.release();
    lease = waiters[0].take();
    EXPECT_TRUE(lease);
    EXPECT_EQ(calls({"publish", "spublish"}), 1);
    await_places("a", 5);
}

// The next head's refresh could come after that lease has run out.
// The head must learn of an expiry that comes before its next refresh, and of no other.
TEST_P(QueueOrder, AGrantOfAShortLeaseWakesTheNextHead) {
    const auto wakes_next = [&](const std::string& name, std::chrono::milliseconds length) {
        auto lease = alice.mutex(name).acquire();
        Waiter first{bob.mutex(name, fixed(length))};
        await_places(name, 1);
        const Waiter next{new_client().mutex(name)};
        await_places(name, 2);

        const Server& server = *redis.owners("lock:" + name).front();
        const std::string queue = server.lock_keys("*queue:" + name).at(0);
        const Reply places = server.command({"XRANGE", queue, "-", "+"});
        const std::string next_id = places.elements.at(1).elements.at(1).strings().at(1);
        Admin monitor = server.admin();
        monitor.command({"MONITOR"});
        lease.release();
        lease = first.take();
        server.command({"ECHO", "granted"});

        bool woken = false;
        for (std::string line; !contains(line, "\"granted\""); line = monitor.receive().text) {
            woken = woken || (contains(line, "PUBLISH\"") && contains(line, '"' + next_id + '"'));
        }
        return woken;
    };
    EXPECT_TRUE(wakes_next("short", 1500ms));
    EXPECT_FALSE(wakes_next("long", 1min));
}

TEST_P(QueueOrder, FairIsFirstComeFirstServedAcrossClientsAndThreads) {
    const std::vector<Client> arrivals{alice, bob, bob, alice, alice, new_client(), bob, alice};
    auto lease = alice.mutex("a", fair()).acquire();
    std::atomic<std::size_t> called{0};
    std::atomic<std::size_t> served{0};
    in_threads(arrivals.size() + 1, [&](std::size_t index) {
        wait_for("the turn to ask", [&] { return called == index; });
        await_places("a", index);
        ++called;
        if (index == arrivals.size()) {
            lease.release();
            lease = alice.mutex("a", fair()).acquire();
            EXPECT_EQ(served, arrivals.size()) << "the last holder jumped the queue";
        } else {
            auto mutex = arrivals[index].mutex("a", fair());
            const std::lock_guard guard{mutex};
            EXPECT_EQ(served++, index);
        }
    });
}

TEST_P(QueueOrder, AFairWaiterKeepsItsPlaceForLongerThanItsDeadline) {
    auto lease = alice.mutex("a", fair()).acquire();
    Waiter first{bob.mutex("a", fair())};
    await_places("a", 1);
    EXPECT_FALSE(bob.mutex("a", fair()).try_acquire_for(3s).held());
    Waiter second{alice.mutex("a", fair())};
    await_places("a", 2);
    lease.release();
    lease = first.take();
    EXPECT_TRUE(lease);
    EXPECT_FALSE(second.done());
}

// Each turn is shorter than a refresh, and all together are far longer than a place lasts.
TEST_P(QueueOrder, FairWaitersOfOneClientKeepTheirPlacesWhileHoldsExpire) {
    auto options = fixed(600ms);
    options.fair = true;
    auto first = bob.mutex("a").acquire();
    std::vector<Waiter> waiters;
    for (std::size_t place = 1; place <= 13; ++place) {
        waiters.emplace_back((place <= 12 ? alice : bob).mutex("a", options));
        await_places("a", place);
    }
    first.release();
    std::vector<Lease> unreleased;
    auto last_token = first.token();
    for (auto& waiter : waiters) {
        const auto token = unreleased.emplace_back(waiter.take()).token();
        ASSERT_GT(token, std::exchange(last_token, token)) << "place " << unreleased.size();
    }
}

TEST_P(QueueOrder, AFairTryDoesNotOvertake) {
    ASSERT_TRUE(foreign_try_lock("a"));
    Waiter waiter{bob.mutex("a", fair())};
    await_places("a", 1);
    foreign_unlock("a");
    EXPECT_FALSE(is_free(alice.mutex("a", fair())));
    EXPECT_TRUE(waiter.take().held());
}

class WaitingFaults : public Scene {
protected:
    /// The first of them may be handed the lock, and then keeps it for a lease.
    void expect_a_turn_behind_50_waiters(const std::function<void()>& fault) {
        auto lease = alice.mutex("a").acquire();
        std::vector<Waiter> doomed;
        while (doomed.size() < 50) doomed.emplace_back(detour.client().mutex("a", renewed(2s)));
        await_places("a", 50);
        Waiter live{bob.mutex("a")};
        await_places("a", 51);
        fault();
        lease.release();
        EXPECT_TRUE(live.take().held());
        EXPECT_TRUE(nothing_is_left());
        detour.each([](Proxy& proxy) { proxy.heal(); });
    }

    /// Discards the chunks that contain the word, and counts them.
    void lose(Flow flow, const std::string& word) {
        detour.each([&](Proxy& proxy) {
            proxy.filter(flow, [this, word](std::string& chunk) {
                if (chunk.find(word) != std::string::npos) {
                    chunk.clear();
                    ++lost;
                }
                return true;
            });
        });
    }

    std::atomic<int> lost{0};
    Detour detour{redis};
};
REDLOCK_TEST_ON(WaitingFaults, Topology::single, Topology::quorum);

TEST_P(WaitingFaults, FiftyKilledWaitersDelayTheNextOnlyOnce) {
    expect_a_turn_behind_50_waiters([&] { detour.sever(); });
}

TEST_P(WaitingFaults, FiftyFrozenWaitersDelayTheNextOnlyOnce) {
    expect_a_turn_behind_50_waiters(
        [&] { detour.each([](Proxy& proxy) { proxy.hold(Flow::both); }); });
}

TEST_P(WaitingFaults, ALostDequeueDoesNotBlockTheNext) {
    auto lease = alice.mutex("a").acquire();
    const Waiter head{detour.client().mutex("a", renewed(2s))};
    await_places("a", 1);
    Waiter next{bob.mutex("a")};
    await_places("a", 2);
    lose(Flow::requests, "EVAL");
    ASSERT_TRUE(head.cancel());
    ASSERT_TRUE(eventually([&] { return lost > 0; }));
    lease.release();
    EXPECT_TRUE(next.take().held());
    EXPECT_TRUE(nothing_is_left());
    detour.sever();
}

TEST_P(WaitingFaults, TheQueueOfADeadWaiterExpires) {
    ASSERT_TRUE(foreign_try_lock("a"));
    const Waiter doomed{detour.client().mutex("a")};
    await_places("a", 1);
    detour.sever();
    foreign_unlock("a");
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(WaitingFaults, ALostWakeUpOnlyDelays) {
    lose(Flow::replies, "message");
    auto lease = alice.mutex("a").acquire();
    Waiter waiter{detour.client().mutex("a")};
    await_places("a", 1);
    await_subscriber("a");
    lease.release();
    EXPECT_TRUE(waiter.take().held());
    EXPECT_TRUE(eventually([&] { return lost > 0; }));
}

TEST_P(WaitingFaults, AReleaseWhileSubscribingIsNoticed) {
    lose(Flow::requests, "SUBSCRIBE");
    auto lease = alice.mutex("a").acquire();
    Waiter waiter{detour.client().mutex("a")};
    ASSERT_TRUE(eventually([&] { return lost > 0; }));
    lease.release();
    EXPECT_TRUE(waiter.take().held());
}

class IdleWaiting : public Scene {
protected:
    ::testing::AssertionResult is_quiet_for(std::chrono::seconds length, std::size_t names) {
        CommandLog log{redis.server(0)};
        const auto start = Clock::now();
        const auto cpu_before = std::clock();
        std::this_thread::sleep_for(length);
        EXPECT_LT(std::clock() - cpu_before, length.count() * CLOCKS_PER_SEC / 10);
        auto commands = log.take();
        const auto seconds = static_cast<std::size_t>((Clock::now() - start) / 1s);
        const auto is_heartbeat = [](const std::string& each) { return contains(each, "}life"); };
        const auto heartbeats = std::remove_if(commands.begin(), commands.end(), is_heartbeat);
        EXPECT_LE(commands.end() - heartbeats, seconds + 1) << "only the holder has a heartbeat";
        commands.erase(heartbeats, commands.end());
        if (commands.size() <= names * (seconds + 3)) return ::testing::AssertionSuccess();
        return ::testing::AssertionFailure() << ::testing::PrintToString(commands);
    }
};
REDLOCK_TEST_ON(IdleWaiting, Topology::single, Topology::quorum);

TEST_P(IdleWaiting, ThirtyThreadsSendACommandASecondForTenSeconds) {
    auto lease = alice.mutex("a", fixed(10min)).acquire();
    std::atomic<int> asking{0};
    in_threads(31, [&](std::size_t index) {
        if (index < 30) {
            ++asking;
            EXPECT_TRUE(bob.mutex("a").try_acquire_for(60s).held());
            return;
        }
        wait_for("all to ask", [&] { return asking == 30; });
        await_places("a", 1);
        await_subscriber("a");
        EXPECT_TRUE(is_quiet_for(10s, 1));
        lease.release();
    });
}

TEST_P(IdleWaiting, ManyReadersAndPermitWaitersShareOnePlaceAndOneRefresh) {
    const auto writer = alice.shared_mutex("table", fixed(10min)).acquire();
    const auto permit = alice.semaphore("vendor", 1, fixed(10min)).acquire();
    std::vector<Waiter> waiters;
    for (int i = 0; i < 20; ++i) {
        waiters.emplace_back(bob.shared_mutex("table").readers());
        waiters.emplace_back(bob.semaphore("vendor", 1));
        // A wait that ends as busy shows that the first two have had their refusal.
        if (i > 0) continue;
        EXPECT_FALSE(bob.shared_mutex("table").try_acquire_shared_for(1ms).held());
        EXPECT_FALSE(bob.semaphore("vendor", 1).try_acquire_for(1ms).held());
    }
    await_places("table", 1);
    await_places("vendor", 1);
    await_subscriber("table");
    EXPECT_TRUE(is_quiet_for(3s, 2));
}

using QuorumWaiting = Waiting;
REDLOCK_TEST_ON(QuorumWaiting, Topology::quorum);

TEST_P(QuorumWaiting, TheReleaseNoticeArrivesWithTwoServersDead) {
    redis.server(0).kill();
    redis.server(1).kill();
    expect_prompt_hand_overs();
}

TEST_P(QuorumWaiting, FairIsRefused) {
    EXPECT_EQ(error_of([&] { static_cast<void>(alice.mutex("a", fair())); }),
              Errc::invalid_argument);
}

using PollingQueue = Scene;
REDLOCK_TEST_ON(PollingQueue, Topology::least_acl);

TEST_P(PollingQueue, AHolderThatAsksAgainAtOnceDoesNotStarveTheHead) {
    int overtaken = 0;
    for (int round = 0; round < 3; ++round) {
        Lease lease = alice.mutex("a").acquire();
        Waiter head{bob.mutex("a")};
        await_places("a", 1);
        // By now the head polls at its slowest, and its first moments are over.
        ASSERT_FALSE(new_client().mutex("a").try_acquire_for(300ms).held());
        lease.release();
        Waiter again{alice.mutex("a")};
        ASSERT_TRUE(eventually([&] { return head.done() || again.done(); }));
        overtaken += again.done() ? 1 : 0;
    }
    EXPECT_LE(overtaken, 1) << "only a head that is stalled loses its turn";
}

}  // namespace
}  // namespace redlock::test
