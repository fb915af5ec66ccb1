// Permits with weights, and counts that change.

#include <atomic>
#include <future>
#include <thread>

#include "integration/suite/fixtures.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

LockOptions resizable(LockOptions options = {}) {
    options.resizable = true;
    return options;
}

/// Takes permits until there is none to be had at once.
std::vector<Lease> take_all(const Acquirable& semaphore) {
    std::vector<Lease> permits;
    while (Lease permit = semaphore.try_acquire()) permits.push_back(std::move(permit));
    return permits;
}

TEST_P(EveryDeployment, AWeightTakesAllItsPermitsOrNone) {
    const auto ours = client.semaphore(name, 10, renewed(short_lease));
    const auto others = other.semaphore(name, 10);
    EXPECT_TRUE(
        fails_with(Errc::invalid_argument, "above the 10", [&] { (void)ours.weighted(11); }));
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "weight is 0", [&] { (void)ours.weighted(0); }));
    EXPECT_TRUE(is_free(ours.weighted(1)));
    if (GetParam() == Topology::quorum) {
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "quorum", [&] { (void)ours.weighted(2); }));
        return;
    }
    Lease heavy = ours.weighted(7).acquire();
    const Lease crashed = other.semaphore(name, 10, fixed(short_lease)).weighted(3).acquire();
    EXPECT_EQ(other.inspect(name).holders.at(0).weight + other.inspect(name).holders.at(1).weight,
              10U);
    // By then the first has outlived its own lease too.
    EXPECT_TRUE(others.weighted(3).try_acquire_for(promptly).held());
    EXPECT_FALSE(is_free(others.weighted(4)));
    EXPECT_EQ(take_all(others).size(), 3U);
    heavy.release();
    EXPECT_TRUE(is_free(others.weighted(10)));
}

TEST_F(OneServer, TheLargestWeightHidesNoOtherHolder) {
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "with weights",
                           [&] { (void)client.semaphore(name, 100'001).weighted(2); }));
    const auto bytes = client.semaphore(name, 100'000);
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "10000", [&] { (void)bytes.weighted(10'001); }));
    std::vector<Lease> leases;
    for (const std::size_t weight : {10'000U, 1U, 64U, 65U, 2U, 501U})
        leases.push_back(bytes.weighted(weight).acquire());
    std::size_t out = 0;
    for (const HolderInfo& holder : other.inspect(name).holders) out += holder.weight;
    EXPECT_EQ(out, 10'633U);
}

TEST_F(OneServer, LightCallersDoNotStarveAHeavyOneHoweverTheyWait) {
    auto ways = each_wait();
    ways.emplace_back().fair = true;
    for (const LockOptions& options : ways) {
        std::atomic<bool> served{false};
        std::atomic<int> out{0};
        std::atomic<int> turns{0};
        in_threads(9, [&](std::size_t index) {
            if (index == 0) {
                EXPECT_TRUE(eventually([&] { return turns > 20; }));
                const Lease heavy =
                    client.semaphore(name, 4, options).weighted(4).try_acquire_for(promptly);
                EXPECT_TRUE(heavy);
                EXPECT_EQ(out, 0);
                served = true;
            }
            for (; !served; ++turns) {
                const Lease light = other.semaphore(name, 4, options).acquire();
                ++out;
                std::this_thread::sleep_for(3ms + 1ms * index);
                --out;
            }
        });
    }
}

TEST(Weights, LightCallersThatHearNothingStillWaitBehindAHeavyOne) {
    const Server server{{{"user default on nopass ~* +@all -subscribe"}}};
    const auto vendor = Client{server.url(), patient()}.semaphore("a", 2);
    Lease first = vendor.acquire();
    auto heavy = std::async(std::launch::async, [&] { return vendor.weighted(2).acquire(); });
    EXPECT_TRUE(eventually([&] { return !server.keys("*}queue:a").empty(); }));
    EXPECT_FALSE(vendor.try_acquire_for(300ms).held());
    first.release();
    EXPECT_TRUE(heavy.get().held());
}

TEST(Seats, OfferAResizableCallerOnlySeatsWithinItsOwnCount) {
    const Server server;
    const Client client = Client::quorum({server.url()}, patient());
    const auto large = client.semaphore("a", 40, resizable());
    std::vector<Lease> permits = take_all(large);
    ASSERT_EQ(permits.size(), 40U);
    // Most of the seats that this lists as free are beyond the smaller count.
    permits.resize(1);
    for (int round = 0; round < 10; ++round) {
        const auto small = take_all(client.semaphore("a", 4, resizable({short_lease})));
        EXPECT_EQ(small.size(), 3U);
        for (const std::string& member :
             server.command({"ZRANGE", "lock:a", "0", "-1"}).strings()) {
            if (!contains(member, "permits=4 ")) continue;
            EXPECT_LT(std::stoi(member.substr(member.rfind('=') + 1)), 4) << member;
        }
    }
}

TEST_P(EveryDeployment, AResizableCallerEntersByItsOwnCountAndEvictsNobody) {
    const auto with = [&](std::size_t count) { return other.semaphore(name, count, resizable()); };
    const auto before = client.semaphore(name, 3);
    std::vector<Lease> old = take_all(before);
    ASSERT_EQ(old.size(), 3U);
    std::vector<Lease> grown = take_all(with(8));
    EXPECT_EQ(grown.size(), 5U);
    EXPECT_EQ(client.inspect(name).permits, 8U);
    EXPECT_EQ(client.inspect(name).kind, LockKind::semaphore);

    old.clear();
    EXPECT_FALSE(is_free(before));
    EXPECT_FALSE(is_free(with(5)));
    for (const Lease& permit : grown) EXPECT_TRUE(permit.extend(1s));
    grown.resize(1);
    EXPECT_TRUE(eventually([&] { return take_all(with(2)).size() == 1; }));
    EXPECT_TRUE(eventually([&] { return take_all(before).size() == 2; }));
}

TEST_P(EveryDeployment, ACountIsForgottenWithItsLastHolder) {
    Lease old = client.semaphore(name, 10).acquire();
    const Lease changing = other.semaphore(name, 5, resizable()).acquire();
    const auto settled = other.semaphore(name, 5);
    EXPECT_TRUE(fails_with(Errc::conflict, [&] { (void)settled.try_acquire(); }));
    old.release();
    // A release returns once a majority has answered.
    EXPECT_TRUE(eventually([&] { return other.inspect(name).permits == 5; }));
    Lease permit;
    EXPECT_TRUE(
        eventually([&] { return error_of([&] { permit = settled.acquire(); }) == Errc{}; }));
    EXPECT_TRUE(permit);
    EXPECT_TRUE(fails_with(Errc::conflict, [&] { (void)client.semaphore(name, 10).acquire(); }));
}

TEST(Resizing, AnyReleaseWakesALargerCountBehindASmallerOne) {
    const Server server;
    const Client client{server.url(), patient()};
    const Acquirable before = client.semaphore("a", 1);
    const Acquirable after = client.semaphore("a", 2, resizable());
    Lease old = before.acquire();
    const Lease grown = after.acquire();
    std::vector<PendingAcquire> waiting;
    for (const Acquirable& lock : {before, after}) {
        waiting.push_back(lock.async_acquire(Timeout::forever, [](AcquireResult) {}));
        ASSERT_TRUE(
            eventually([&] { return client.inspect("a").waiters.size() == waiting.size(); }));
    }
    server.command({"CONFIG", "RESETSTAT"});
    old.release();
    EXPECT_TRUE(contains(server.command({"INFO", "commandstats"}).text, "cmdstat_publish"));
}

TEST_P(EveryDeployment, ACountOfZeroPausesItsCallerAndHoldsNobodyBack) {
    EXPECT_TRUE(
        fails_with(Errc::invalid_argument, "resizable", [&] { (void)client.semaphore(name, 0); }));
    const auto paused = client.semaphore(name, 0, resizable());
    EXPECT_FALSE(is_free(paused));
    EXPECT_FALSE(is_free(paused.weighted(GetParam() == Topology::quorum ? 1 : 2)));
    auto waiter =
        std::async(std::launch::async, [&] { return paused.try_acquire_for(300ms).held(); });
    do {
        EXPECT_TRUE(is_free(other.semaphore(name, 1, resizable())));
        EXPECT_TRUE(other.inspect(name).waiters.empty());
    } while (waiter.wait_for(50ms) == std::future_status::timeout);
    EXPECT_FALSE(waiter.get());
}

TEST_F(OneServer, WaitersWithASmallerCountDoNotHoldBackALargerOne) {
    LockOptions fair = resizable();
    fair.fair = true;
    const auto large = client.semaphore(name, 2, fair);
    const Lease first = large.acquire();
    std::vector<PendingAcquire> waiting;
    for (const std::size_t places : {3U, 40U}) {
        while (waiting.size() < places) {
            waiting.push_back(
                other.semaphore(name, 1, fair).async_acquire(Timeout::forever, [](AcquireResult) {
                }));
        }
        ASSERT_TRUE(eventually([&] { return client.inspect(name).waiters.size() == places; }));
        EXPECT_TRUE(is_free(large));
    }
}

TEST_F(OneServer, AClaimOutlivesAChangeOfAResizableCount) {
    const std::string claim = client.semaphore(name, 10, resizable()).acquire().transfer();
    EXPECT_TRUE(other.semaphore(name, 0, resizable()).adopt(claim).held());
}

}  // namespace
}  // namespace redlock::test
