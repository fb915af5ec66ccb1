#include <filesystem>
#include <random>
#include <thread>

#include "scene.hpp"

namespace redlock::test {
namespace {

std::ptrdiff_t thread_count() {
    return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {});
}

class Async : public Scene {
protected:
    /// One of each kind that gives leases. All of them need the key of "a".
    static std::vector<Acquirable> kinds(const Client& client) {
        return {client.mutex("a"),
                client.shared_mutex("a"),
                client.shared_mutex("a").readers(),
                client.multi_mutex({"a", "b"}),
                client.semaphore("a", 2),
                client.once_per_period("a", 24h * 366)};
    }
};
REDLOCK_TEST_ON(Async, Topology::single, Topology::quorum, Topology::cluster);

TEST_P(Async, EveryKindIsGrantedOnceTheNameIsFree) {
    for (const auto& kind : kinds(bob)) {
        auto lease = alice.mutex("a").acquire();
        Waiter waiter{kind};
        await_places("a", 1);
        EXPECT_FALSE(waiter.done());
        lease.release();
        EXPECT_TRUE(waiter.take().held());
        EXPECT_FALSE(waiter.cancel());
        await_places("a", 0);
    }
}

TEST_P(Async, EveryKindTimesOutAndCancels) {
    auto lease = alice.mutex("a").acquire();
    for (const auto& kind : kinds(bob)) {
        EXPECT_FALSE(Waiter(kind, 20ms).take().held());
        Waiter waiter{kind};
        EXPECT_TRUE(waiter.cancel());
        EXPECT_EQ(error_of([&] { waiter.take(); }), Errc::cancelled);
    }
    lease.release();
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Async, AThousandWaitersNeedNoThreads) {
    std::atomic<int> served{0};
    auto lease = alice.mutex("a").acquire();
    bob.ping();
    const auto threads_before = thread_count();
    for (int i = 0; i < 1000; ++i) {
        bob.mutex("a")
            .async_acquire(60s,
                           [&](AcquireResult result) { served += result.get().held() ? 1 : 0; })
            .detach();
    }
    await_places("a", 1);
    EXPECT_LE(thread_count(), threads_before + 2);
    lease.release();
    EXPECT_TRUE(eventually([&] { return served == 1000; }, 60s)) << served;
}

TEST_P(Async, CancelRacingTheGrantGivesOneOutcomeAndLeavesNothing) {
    std::mt19937 random{3};
    for (int round = 0; round < 200; ++round) {
        Waiter waiter{bob.multi_mutex({"a", round % 2 == 0 ? "a" : "b"})};
        std::this_thread::sleep_for(std::chrono::microseconds{random() % 600});
        if (waiter.cancel()) {
            ASSERT_EQ(error_of([&] { waiter.take(); }), Errc::cancelled);
        } else {
            ASSERT_TRUE(waiter.take().held());
        }
    }
    EXPECT_TRUE(nothing_is_left());
}

using AsyncCall = Async;
REDLOCK_TEST_ON(AsyncCall, Topology::single, Topology::quorum);

TEST_P(AsyncCall, AGrantOnItsWayToACancelledCallIsReleased) {
    const Detour detour{redis};
    const auto client = detour.client();
    auto granted_at_first_try = kinds(client);
    granted_at_first_try.pop_back();  // A job has to learn its period from a reply first.
    for (const auto& kind : granted_at_first_try) {
        client.ping();
        detour.each([](Proxy& proxy) { proxy.hold(Flow::replies); });
        Waiter waiter{kind};
        ASSERT_TRUE(eventually([&] { return is_taken("a"); }));
        EXPECT_TRUE(waiter.cancel());
        EXPECT_EQ(error_of([&] { waiter.take(); }), Errc::cancelled);
        detour.each([](Proxy& proxy) { proxy.pass(); });
        ASSERT_TRUE(nothing_is_left());
    }
}

TEST_P(AsyncCall, AMoveOnlyCallbackRunsOnAnotherThreadAndMayBlockOnALock) {
    std::atomic<bool> done{false};
    auto caller = std::make_unique<std::thread::id>(std::this_thread::get_id());
    const auto pending =
        bob.mutex("a").async_acquire(soon, [&, caller = std::move(caller)](AcquireResult result) {
            EXPECT_NE(std::this_thread::get_id(), *caller);
            EXPECT_FALSE(result.error());
            EXPECT_EQ(result.get().release(), ReleaseStatus::released);
            EXPECT_TRUE(bob.mutex("a").try_acquire_for(soon).held());
            done = true;
        });
    EXPECT_TRUE(eventually([&] { return done.load(); }));
}

TEST_P(AsyncCall, DestroyingOrOverwritingTheHandleCancels) {
    const auto lease = alice.mutex("a").acquire();
    std::atomic<int> cancelled{0};
    const auto count = [&](AcquireResult result) {
        if (result.error() == Errc::cancelled) ++cancelled;
    };
    {
        auto pending = bob.mutex("a").async_acquire(60s, count);
        pending = bob.mutex("a").async_acquire(60s, count);
        EXPECT_TRUE(eventually([&] { return cancelled == 1; }));
    }
    EXPECT_TRUE(eventually([&] { return cancelled == 2; }));
}

TEST_P(AsyncCall, ClosingTheClientCancels) {
    const auto lease = alice.mutex("a").acquire();
    Waiter waiter{bob.mutex("a")};
    await_places("a", 1);
    bob.close();
    EXPECT_EQ(error_of([&] { waiter.take(); }), Errc::cancelled);
    await_places("a", 0);
}

TEST_P(AsyncCall, ACallbackThatThrowsIsReportedAndItsLeaseReleased) {
    std::atomic<bool> reported{false};
    auto options = Deployment::client_options();
    options.observer = [&](const Event& event) {
        if (event.type == EventType::callback_threw) {
            reported = event.message.find("out of stock") != std::string::npos;
        }
    };
    const auto client = redis.client(options);
    const auto pending = client.mutex("a").async_acquire(
        soon, [](AcquireResult) { throw std::runtime_error{"out of stock"}; });
    EXPECT_TRUE(eventually([&] { return reported.load(); }));
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(AsyncCall, AnOutageIsAnErrorAndNotBusy) {
    const Detour detour{redis};
    detour.sever();
    Waiter waiter{detour.client().mutex("a"), 50ms};
    EXPECT_EQ(error_of([&] { waiter.take(); }), Errc::unavailable);
}

}  // namespace
}  // namespace redlock::test
