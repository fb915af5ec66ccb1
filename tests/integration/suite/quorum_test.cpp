// RedLock: what five independent servers add.

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "integration/suite/fixtures.hpp"
#include "integration/suite/tape.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

using Indices = std::vector<std::size_t>;

class Quorum : public SuiteTest {
protected:
    Quorum() : SuiteTest{Deployment::shared(Topology::quorum)} { client.ping(); }

    void TearDown() override { servers.reset(); }

    /// Another library's lock on these servers alone.
    void block(const AnyLock& lock, const Indices& indices) const {
        for (const auto index : indices) {
            servers.server(index).command({"SET", lock.keys().back(), "intruder"});
        }
    }
    void unblock(const AnyLock& lock, const Indices& indices) const {
        for (const auto index : indices) servers.server(index).command({"DEL", lock.keys().back()});
    }

    void expect_every_kind_to_work() const {
        // The clients' timeouts are longer than this, so none of them was waited for.
        const auto end = Clock::now() + promptly;
        side_by_side(kinds(), [&](Kind kind) {
            auto hold = mine(kind, renewed(short_lease)).take();
            EXPECT_TRUE(is_busy(kind));
            events.await(EventType::renewed, event_name(kind));
            hold.release();
            EXPECT_EQ(events.await(EventType::released, event_name(kind)).status,
                      ReleaseStatus::released);
            EXPECT_GT(theirs(kind).take().token(), hold.token());
        });
        EXPECT_LT(Clock::now(), end);
    }
};

TEST_F(Quorum, CarriesOnWithTwoServersDead) {
    servers.server(0).kill();
    servers.server(3).kill();
    expect_every_kind_to_work();
}

TEST_F(Quorum, CarriesOnWithTwoServersFrozen) {
    servers.server(0).freeze();
    servers.server(3).freeze();
    expect_every_kind_to_work();
}

TEST_F(Quorum, ASplitVoteDoesNotWaitForFrozenServers) {
    block(mine(Kind::mutex), {1});
    servers.server(0).freeze();
    servers.server(3).freeze();
    const auto end = Clock::now() + promptly;
    EXPECT_EQ(mine(Kind::mutex).try_for(0s).token(), 0U);
    EXPECT_LT(Clock::now(), end);
}

#ifdef __GLIBC__  // musl does not tell how much memory is in use.
TEST_F(Quorum, WhatIsKeptForFrozenServersDoesNotGrowWithTheWork) {
    const auto heap = [] {
        return static_cast<long long>(mallinfo2().uordblks + mallinfo2().hblkhd);
    };
    // `Events` would keep every event, on the heap that is measured.
    const auto connected = std::make_shared<std::atomic<int>>(0);
    auto options = patient();
    options.command_timeout = 1s;
    // A connect that timed out would empty the backlog, at a moment of its own.
    options.connect_timeout = 10min;
    options.observer = [connected](const Event& event) {
        if (event.type == EventType::server_up) ++*connected;
        if (event.type == EventType::server_down) --*connected;
    };
    const auto fresh = servers.client(options);
    fresh.mutex(name).acquire().release();
    ASSERT_TRUE(eventually([&] { return *connected == 5; }));
    servers.server(0).freeze();
    servers.server(3).freeze();
    fresh.mutex(name).acquire().release();
    ASSERT_TRUE(eventually([&] { return *connected == 3; }));

    const auto work = [&] {
        side_by_side(kinds({Kind::period}), [&](Kind kind) {
            const AnyLock lock{fresh, kind, name_for(kind) + std::string(900, 'x')};
            for (int round = 0; round < 100; ++round) lock.take();
        });
    };
    // This fills the backlog of a failing server, and the commands that wait for its check.
    work();
    work();
    const auto before = heap();
    work();
    // Keeping the commands for the two would take 11 MB more.
    EXPECT_TRUE(eventually([&] { return heap() - before < 700'000; }, promptly)) << heap() - before;
}
#endif

TEST_F(Quorum, AMajorityDownIsUnavailableAndLeavesNoKeyOnTheRest) {
    for (const std::size_t index : Indices{0, 2, 4}) servers.server(index).kill();
    side_by_side(kinds(), [&](Kind kind) {
        EXPECT_TRUE(fails_with(Errc::unavailable, [&] { mine(kind).try_for(0s); }));
        EXPECT_TRUE(fails_with(Errc::unavailable, [&] { mine(kind).try_for(100ms); }));
    });
    EXPECT_TRUE(fails_with(Errc::unavailable, [&] { client.ping(); }));
    EXPECT_TRUE(eventually([&] { return keys().empty(); }, promptly));
}

TEST_F(Quorum, LosingTheMajorityLosesTheLease) {
    const auto holds = hold_each(kinds(), renewed(short_lease));
    for (const std::size_t index : Indices{0, 2, 4}) servers.server(index).kill();
    std::this_thread::sleep_for(short_lease);
    for (const auto& hold : holds) EXPECT_FALSE(hold);
}

TEST_F(Quorum, ThreeGrantsWinAndTwoAreGivenBack) {
    side_by_side(kinds(), [&](Kind kind) {
        const auto lock = mine(kind);
        block(lock, {0, 1, 2});
        EXPECT_EQ(lock.try_for(0s).token(), 0U);
        const auto pattern = "*" + name_for(kind) + "*";
        EXPECT_TRUE(
            eventually([&] { return servers.server(4).lock_keys(pattern).empty(); }, promptly));
        unblock(lock, {0});
        EXPECT_TRUE(lock.take());
    });
}

TEST_F(Quorum, TwoOfFourServersAreNoMajority) {
    auto urls = servers.urls();
    urls.pop_back();
    client = Client::quorum(urls, patient());
    block(mine(Kind::mutex), {0, 1});
    EXPECT_EQ(mine(Kind::mutex).try_for(0s).token(), 0U);
    unblock(mine(Kind::mutex), {0});
    EXPECT_TRUE(mine(Kind::mutex).take());
}

TEST_F(Quorum, TokensRiseFromMajorityToMajorityThoughTheCountersDisagree) {
    const std::vector<Indices> minorities{{3, 4}, {0, 1}, {},     {0, 2}, {0, 3}, {1, 2},
                                          {0, 4}, {},     {1, 3}, {2, 4}, {1, 4}, {2, 3}};
    for (const auto kind : kinds({Kind::reader, Kind::semaphore})) {
        SCOPED_TRACE(to_string(kind));
        auto last = mine(kind).take().token();
        // As if each server's clock were an hour ahead of the next one's.
        for (std::size_t index = 0; index < servers.size(); ++index) {
            const auto counter = last + (servers.size() - index) * 3'600'000'000;
            servers.server(index).command(
                {"SET", "lock:~redlock~{3560}token", std::to_string(counter)});
        }
        for (const auto& minority : minorities) {
            wait_for("the release", [&] { return keys().empty(); });
            block(mine(kind), minority);
            const auto token = mine(kind).take().token();
            ASSERT_GT(token, last);
            last = token;
            unblock(mine(kind), minority);
        }
    }
}

TEST_F(Quorum, AFailedAttemptsLateReleaseSparesTheRetryThatWon) {
    LockOptions options;
    options.wait = Wait::retry;
    for (const auto kind : kinds()) {
        SCOPED_TRACE(to_string(kind));
        block(mine(kind), {0, 1, 2});
        Tape tape{servers};
        auto caller = std::async(std::launch::async, [&] {
            const auto hold = mine(kind, options).take();
            tape.replay();
            EXPECT_TRUE(is_busy(kind));
            for (const std::size_t index : Indices{3, 4}) {
                EXPECT_EQ(servers.server(index).keys(mine(kind).keys().back()).size(), 1U);
            }
        });
        std::size_t scripts = 0;
        wait_for("failed attempts", [&] { return (scripts += tape.record()) >= 20; });
        // The win needs servers 3 and 4, where the failed attempts were released.
        unblock(mine(kind), {0});
        caller.get();
    }
}

TEST_F(Quorum, RefillKeepsAHoldThroughRestartsOfEveryServer) {
    // No renewal is due for 100 s, so it is reconnecting that sets the refill off.
    auto holds = hold_each(kinds(), renewed(300s));
    const auto key_count = servers.lock_keys("lock:" + name + "*").size();
    const auto has_every_key = [&](const Server* server) {
        return server->keys("lock:" + name + "*").size() == key_count;
    };
    // The period may have ended in mid-grant, so that only a bare majority has the run.
    const auto all = servers.masters();
    const auto is_everywhere = [&] {
        for (auto& hold : holds) static_cast<void>(hold.lease().extend(1s));
        return std::all_of(all.begin(), all.end(), has_every_key);
    };
    ASSERT_TRUE(eventually(is_everywhere));
    std::this_thread::sleep_for(100ms);  // The run outlasts its period.
    for (std::size_t index = 0; index < servers.size(); ++index) {
        auto& server = servers.server(index);
        server.restart();
        ASSERT_TRUE(eventually([&] { return has_every_key(&server); }));
        const auto counter = server.command({"GET", "lock:~redlock~{3560}token"}).text;
        EXPECT_GE(std::stoull("0" + counter), holds.front().token());
    }
    EXPECT_TRUE(other.mutex(name + "after the grace").acquire().held());
    for (const auto& hold : holds) EXPECT_TRUE(hold);
    for (const auto kind : kinds())
        EXPECT_EQ(theirs(kind).try_for(50ms).token(), 0U) << to_string(kind);
}

TEST_F(Quorum, RefillsAPermitWhoseCountIsBelowTheNumberOut) {
    LockOptions resizable;
    resizable.resizable = true;
    const Lease small = client.semaphore(name, 1).acquire();
    const Lease large = other.semaphore(name, 20, resizable).acquire();
    const std::string key = "lock:" + name;
    const auto refills = [&](const Lease& lease, long long members) {
        return eventually([&] {
            return lease.extend(1s) &&
                   servers.server(0).command({"ZCOUNT", key, "0", "+inf"}).integer == members;
        });
    };
    ASSERT_TRUE(eventually([&] { return small.extend(1s) && refills(large, 4); }));
    servers.server(0).command({"DEL", key});
    EXPECT_TRUE(refills(large, 2));
    EXPECT_TRUE(refills(small, 4));
}

TEST_F(Quorum, RefillTakesNoKeyThatAnotherHolds) {
    const auto lock = mine(Kind::mutex);
    const auto key = lock.keys().back();
    auto hold = lock.take();
    block(lock, {0});
    unblock(lock, {1});
    ASSERT_TRUE(hold.lease().extend(60s));
    EXPECT_TRUE(eventually([&] { return !servers.server(1).keys(key).empty(); }));
    EXPECT_EQ(servers.server(0).command({"GET", key}).text, "intruder");
}

TEST_F(Quorum, AMinorityThatRefusesTheLoginIsReportedAndDoneWithout) {
    auto urls = servers.urls();
    urls.front() = "redis://nobody:wrong@" + servers.server(0).address();
    client = Client::quorum(urls, events.watching(patient()));
    EXPECT_TRUE(mine(Kind::mutex).take());
    EXPECT_EQ(events.await(EventType::server_down, "").error, Errc::auth);
    EXPECT_TRUE(fails_with(Errc::auth, servers.server(0).address(), [&] { client.ping(); }));
}

TEST_F(Quorum, OneServerUnderTwoNamesOrWithItsReplicaIsRefused) {
    const auto& first = servers.server(0);
    const Server replica{{{"replicaof 127.0.0.1 " + std::to_string(first.port())}}};
    for (const auto& twin : {"localhost:" + std::to_string(first.port()),
                             "unix://" + first.socket_path(), replica.url()}) {
        SCOPED_TRACE(twin);
        client = Client::quorum({first.url(), twin, servers.server(1).url()}, patient());
        EXPECT_TRUE(fails_with(Errc::misconfigured, [&] { client.ping(); }));
    }
}

TEST_F(Quorum, OneServerUnderTwoNamesNeverCastsTwoVotes) {
    const auto& first = servers.server(0);
    block(mine(Kind::mutex), {1});
    client = Client::quorum({first.url(), "unix://" + first.socket_path(), servers.server(1).url()},
                            patient());
    EXPECT_TRUE(fails_with(Errc::misconfigured, [&] { mine(Kind::mutex).take(); }));
    EXPECT_TRUE(eventually([&] { return first.lock_keys().empty(); }, promptly));
}

ClientOptions guarded_for(std::chrono::milliseconds guard) {
    auto options = patient();
    options.restart_guard = guard;
    return options;
}

TEST(RestartGuard, LetsAFreshSetWorkOnlyWhileAllOfItGrants) {
    const auto servers = Deployment::start(Topology::quorum);
    const auto client = servers->client(guarded_for(10min));
    for (const auto kind : kinds()) EXPECT_TRUE(AnyLock(client, kind, to_string(kind)).take());
    servers->server(0).kill();
    EXPECT_TRUE(fails_with(Errc::unavailable, "restart_guard",
                           [&] { Hold{client.mutex("job").try_acquire()}; }));
    servers->reset();  // Or the client's end would wait to tell the dead server of the release.
}

TEST(RestartGuard, BoundsLeasesAndExtensions) {
    const auto servers = Deployment::start(Topology::quorum);
    const auto client = servers->client(guarded_for(60s));
    for (const auto kind : kinds()) {
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "restart_guard",
                               [&] { AnyLock(client, kind, "job", renewed(61s)); }));
    }
    const auto lease = client.mutex("job", renewed(60s)).acquire();
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "restart_guard",
                           [&] { static_cast<void>(lease.extend(61s)); }));
    EXPECT_TRUE(lease);
}

TEST(RestartGuard, AllowsAnExtensionOfItsWholeLength) {
    const auto servers = Deployment::start(Topology::quorum);
    const auto lease = servers->client(guarded_for(10min)).mutex("job").acquire();
    const auto asked = Clock::now();
    ASSERT_TRUE(lease.extend(10min));
    EXPECT_GE(lease.valid_until(), asked + 10min);
}

TEST(RestartGuard, KeepsAServerThatForgotAHolderFromElectingAnother) {
    constexpr auto guard = 3s;
    const auto servers = Deployment::start(Topology::quorum);
    wait_for("the servers to age", [&] {
        return std::stoi(servers->server(4).info("uptime_in_seconds")) > guard.count() + 1;
    });
    // The holder cannot reach the last two servers, and so cannot refill the third. Without a grace
    // it does not reclaim either.
    const auto without_grace = [](ClientOptions options) {
        options.grace = 0s;
        return options;
    };
    auto urls = servers->urls();
    const Port closed[2];
    urls[3] = closed[0].address();
    urls[4] = closed[1].address();
    const auto holder = Client::quorum(urls, without_grace(guarded_for(guard)))
                            .mutex("job", fixed(guard))
                            .acquire();
    servers->server(2).restart();

    auto unguarded =
        servers->client(without_grace(patient())).mutex("job").try_acquire_for(promptly);
    EXPECT_TRUE(holder && unguarded) << "without the guard there are two holders";
    unguarded.release();

    const auto guarded =
        servers->client(without_grace(guarded_for(guard))).mutex("job", fixed(guard)).acquire();
    EXPECT_FALSE(holder);
    EXPECT_GT(guarded.token(), holder.token());
}

}  // namespace
}  // namespace redlock::test
