#include <mutex>
#include <thread>

#include "scene.hpp"

// The ways to hold several names: MultiMutex, std::scoped_lock and StripedMutex.

namespace redlock::test {
namespace {

using Names = std::vector<std::string>;

// On Cluster, "a", "b" and "c" are in three slots.
using SeveralNames = Scene;
REDLOCK_TEST_ON(SeveralNames, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(SeveralNames, AreHeldTogetherWithDuplicatesDropped) {
    auto lease = alice.multi_mutex({"c", "a", "b", "a"}).try_acquire();
    ASSERT_TRUE(lease);
    EXPECT_EQ(redis.lock_keys(), (Names{"lock:a", "lock:b", "lock:c"}));
    for (const auto* name : {"a", "b", "c"}) EXPECT_FALSE(is_free(bob.mutex(name))) << name;
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(SeveralNames, NoneIsKeptWhenOneIsBusy) {
    const auto held = bob.mutex("b").acquire();
    for (const auto wait : {0ms, 50ms}) {
        EXPECT_FALSE(alice.multi_mutex({"a", "b", "c"}).try_acquire_for(wait).held());
        EXPECT_TRUE(eventually([&] { return redis.lock_keys() == Names{"lock:b"}; }, soon));
    }
}

TEST_P(SeveralNames, EarlierOnesAreRenewedWhileALaterOneIsAwaited) {
    auto held = bob.mutex("b").acquire();
    Waiter waiter{alice.multi_mutex({"c", "b", "a"}, renewed(2s))};
    await_places("b", 1);
    EXPECT_FALSE(is_taken("c"));
    EXPECT_FALSE(bob.mutex("a").try_acquire_for(3s).held());
    held.release();
    EXPECT_TRUE(waiter.take().held());
}

TEST_P(SeveralNames, AFixedLeaseBeginsOnlyWhenAllAreHeld) {
    auto held = bob.mutex("b").acquire();
    Waiter waiter{alice.multi_mutex({"a", "b"}, fixed(2s))};
    await_places("b", 1);
    ASSERT_FALSE(bob.mutex("a").try_acquire_for(2400ms).held());
    const auto freed = Clock::now();
    held.release();
    const auto lease = waiter.take();
    EXPECT_GT(lease.valid_until(), freed + 1900ms);
    EXPECT_TRUE(eventually([&] { return !lease.held(); }, soon)) << "it is still renewed";
}

TEST_P(SeveralNames, AnEarlierOneThatWasTakenAwayIsNotCounted) {
    auto held = bob.mutex("b").acquire();
    Waiter waiter{alice.multi_mutex({"a", "b"}, renewed(1500ms))};
    await_places("b", 1);
    redis.command("lock:a", {"SET", "lock:a", "foreign"});
    std::this_thread::sleep_for(1500ms);
    held.release();
    await_places("a", 1);
    EXPECT_FALSE(waiter.done());
    foreign_unlock("a");
    EXPECT_TRUE(waiter.take().held());
}

TEST_P(SeveralNames, LosingOneLosesTheLease) {
    auto lease = alice.multi_mutex({"a", "b", "c"}, renewed(2s)).acquire();
    redis.command("lock:b", {"SET", "lock:b", "foreign"});
    EXPECT_TRUE(eventually([&] { return !lease.held(); }));
    EXPECT_EQ(lease.release(), ReleaseStatus::lost);
    EXPECT_TRUE(eventually([&] { return redis.lock_keys() == Names{"lock:b"}; }));
}

TEST_P(SeveralNames, TheOneTokenFencesEveryName) {
    // One counter is put an hour ahead, as by a server whose clock is.
    const auto before = bob.mutex("b").acquire().token();
    const auto ahead = before + 3'600'000'000;
    for (const auto* server : redis.owners("lock:b")) {
        for (const auto& key : server->keys("*token")) {
            server->command({"SET", key, std::to_string(ahead)});
        }
    }
    const auto token = alice.multi_mutex({"a", "b", "c"}).acquire().token();
    EXPECT_GT(token, ahead);
    for (const auto* name : {"a", "b", "c"}) EXPECT_GT(bob.mutex(name).acquire().token(), token);
}

TEST_P(SeveralNames, ANameThatTheThreadHoldsIsADeadlock) {
    auto both = alice.multi_mutex({"a", "b"});
    auto one = alice.mutex("b");
    {
        const std::lock_guard guard{both};
        EXPECT_EQ(error_of([&] { one.lock(); }), Errc::deadlock);
    }
    const std::lock_guard guard{one};
    EXPECT_EQ(error_of([&] { both.lock(); }), Errc::deadlock);
}

TEST_P(SeveralNames, OppositeOrdersProgressAmidCancellations) {
    Occupancy section;
    in_threads(4, [&](std::size_t index) {
        const auto both = (index < 2 ? alice : bob)
                              .multi_mutex(index % 2 == 0 ? Names{"a", "b"} : Names{"b", "a"});
        for (int turn = 0; turn < 20; ++turn) {
            {
                const Waiter cancelled{both};
                std::this_thread::sleep_for(turn * 100us);
            }
            const auto lease = both.try_acquire_for(patience);
            ASSERT_TRUE(lease);
            section.visit();
        }
    });
    EXPECT_EQ(section.most(), 1);
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(SeveralNames, ClosingEndsTheWaitForALaterOne) {
    const auto held = bob.mutex("b").acquire();
    Waiter waiter{alice.multi_mutex({"a", "b"})};
    await_places("b", 1);
    alice.close();
    EXPECT_EQ(error_of([&] { waiter.take(); }), Errc::cancelled);
    EXPECT_TRUE(eventually([&] { return redis.lock_keys() == Names{"lock:b"}; }, soon));
}

using SlowNames = Scene;
REDLOCK_TEST_ON(SlowNames, Topology::single);

// The steps are the check of the server, and the names.
TEST_P(SlowNames, ClosingEndsEachStepWithoutItsReply) {
    for (const auto& options : {renewed(10min), fixed(10min)}) {
        for (int step = 1; step <= 2; ++step) {
            SCOPED_TRACE(step);
            Proxy proxy{redis.server(0).port()};
            proxy.filter(Flow::requests, [&](const std::string& chunk) {
                if (contains(chunk, step == 1 ? "}life" : "}queue:")) proxy.hold(Flow::replies);
                return true;
            });
            const Client client{proxy.url(), patient()};
            Waiter waiter{client.multi_mutex({"a", "b"}, options)};
            wait_for("the step", [&] { return proxy.pending(Flow::replies) > 0; });
            EXPECT_FALSE(waiter.done());
            client.close();
            EXPECT_EQ(error_of([&] { waiter.take(); }), Errc::cancelled);
            proxy.heal();
            EXPECT_TRUE(nothing_is_left());
        }
    }
}

class ScopedLock : public Scene {
protected:
    /// A stall or a livelock ends in `cancelled`.
    void expect_progress(const std::vector<Client>& clients, int turns) {
        Occupancy section;
        std::atomic<std::size_t> finished{0};
        in_threads(clients.size() + 1, [&](std::size_t index) {
            if (index == clients.size()) {
                EXPECT_TRUE(eventually([&] { return finished == clients.size(); }, 3 * patience));
                for (const auto& client : clients) client.close();
                return;
            }
            auto one = clients[index].mutex(index % 2 == 0 ? "a" : "b");
            auto other = clients[index].mutex(index % 2 == 0 ? "b" : "a");
            for (int turn = 0; turn < turns; ++turn) {
                const std::scoped_lock both{one, other};
                section.visit();
            }
            ++finished;
        });
        EXPECT_EQ(section.most(), 1);
        EXPECT_TRUE(nothing_is_left());
    }
};
REDLOCK_TEST_ON(ScopedLock, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(ScopedLock, ThirtyTwoClientsProgressInOppositeOrders) {
    std::vector<Client> clients;
    while (clients.size() < 32) clients.push_back(new_client());
    expect_progress(clients, 2);
}

TEST_P(ScopedLock, ThreadsOfOneClientProgressInOppositeOrders) {
    expect_progress(std::vector<Client>(16, alice), 5);
}

TEST_P(ScopedLock, ThreadsOfTwoClientsProgressInOppositeOrders) {
    expect_progress({alice, alice, alice, alice, bob, bob, bob, bob}, 5);
}

using Stripes = Scene;
REDLOCK_TEST_ON(Stripes, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(Stripes, AKeyLocksItsStripeAndNoOther) {
    const auto stock = alice.striped_mutex("stock", 64);
    const auto lease = stock.at("a").acquire();
    EXPECT_EQ(redis.lock_keys(), Names{"lock:stock:12"});
    EXPECT_FALSE(is_free(bob.striped_mutex("stock", 64).stripe(12)));
    EXPECT_FALSE(is_free(bob.mutex("stock:12")));
    EXPECT_TRUE(is_free(stock.at("b")));
}

TEST_P(Stripes, KeysThatShareAStripeAreLockedTogether) {
    auto keys = alice.striped_mutex("stock", 2).at({"a", "b", "c", "d"});
    const std::lock_guard guard{keys};
    EXPECT_EQ(redis.lock_keys(), (Names{"lock:stock:0", "lock:stock:1"}));
}

// Other releases and other languages must pick the same stripe.
TEST(StripeOf, IsFnv1aModuloTheCount) {
    const Port unused;
    const auto stock = Client{unused.address()}.striped_mutex("stock", 1'000'000);
    EXPECT_EQ(stock.stripe_of(""), 0xcbf29ce484222325U % 1'000'000);
    EXPECT_EQ(stock.stripe_of("a"), 0xaf63dc4c8601ec8cU % 1'000'000);
    EXPECT_EQ(stock.stripe_of("foobar"), 0x85944171f73967e8U % 1'000'000);
    EXPECT_EQ(stock.stripe_of({"\xff\0\x80", 3}), 0xf920891be415651eU % 1'000'000);
}

TEST(Sizes, OutsideTheirLimitsAreRefused) {
    const Port unused;
    const Client client{unused.address()};
    Names too_many;
    while (too_many.size() <= 1000) too_many.push_back(std::to_string(too_many.size()));
    const std::vector<std::function<void()>> calls{
        [&] { static_cast<void>(client.multi_mutex(Names{})); },
        [&] { static_cast<void>(client.multi_mutex(too_many)); },
        [&] {
            static_cast<void>(client.multi_mutex({"a", ""}));
        },
        [&] { static_cast<void>(client.striped_mutex("a", 0)); },
        [&] { static_cast<void>(client.striped_mutex("a", 1'000'001)); },
        [&] { static_cast<void>(client.striped_mutex("a", 4).stripe(4)); },
        [&] { static_cast<void>(client.striped_mutex("a", 4).at(Names{})); },
        [&] { static_cast<void>(client.semaphore("a", 0)); },
        [&] { static_cast<void>(client.semaphore("a", 1'000'001)); },
        [&] { static_cast<void>(client.once_per_period("a", 9ms)); },
        [&] { static_cast<void>(client.once_per_period("a", 24h * 367)); }};
    for (std::size_t i = 0; i < calls.size(); ++i) {
        EXPECT_EQ(error_of(calls[i]), Errc::invalid_argument) << "call " << i;
    }
}

}  // namespace
}  // namespace redlock::test
