// Requests and replies that are late or lost, and outages.

#include <atomic>
#include <future>
#include <thread>

#include "integration/suite/fixtures.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

/// Tells when the servers have granted a lock, even if its key is gone again: a grant writes a
/// token counter.
class GrantWatch {
public:
    GrantWatch(const Deployment& servers, const AnyLock& lock)
        : owners_{servers.owners(lock.keys().front())} {
        for (const auto* owner : owners_) {
            for (const auto& counter : owner->keys("*}token")) owner->command({"DEL", counter});
        }
    }

    void await() const {
        for (const auto* owner : owners_) {
            wait_for("a grant", [&] { return !owner->keys("*}token").empty(); });
        }
    }

private:
    std::vector<Server*> owners_;
};

void hold_requests(Proxy& proxy) { proxy.hold(Flow::requests); }
void hold_replies(Proxy& proxy) { proxy.hold(Flow::replies); }
void cut(Proxy& proxy) { proxy.cut(); }
void shut(Proxy& proxy) {
    proxy.refuse();
    proxy.cut();
}

TEST_P(FaultyNetwork, AnAcquireWhoseReplyIsLostSucceedsAndOneReleaseFreesIt) {
    connect(patient());
    const GrantWatch grant{servers, mine(kind)};
    on_each_proxy(hold_replies);
    auto caller = std::async(std::launch::async, [&] {
        const auto hold = mine(kind).take();
        EXPECT_TRUE(is_busy(kind));
    });
    grant.await();
    on_each_proxy(cut);
    servers.heal();
    caller.get();
    EXPECT_TRUE(comes_free(kind));
}

TEST_P(FaultyNetwork, AnAcquireWhoseReplyIsLateSucceedsAndOneReleaseFreesIt) {
    connect(hasty());
    const GrantWatch grant{servers, mine(kind)};
    on_each_proxy(hold_replies);
    auto caller = std::async(std::launch::async, [&] { return mine(kind).take().token(); });
    grant.await();
    EXPECT_EQ(caller.wait_for(hasty().command_timeout + 100ms), std::future_status::timeout);
    servers.heal();
    EXPECT_NE(caller.get(), 0U);
    EXPECT_TRUE(comes_free(kind));
}

TEST_P(FaultyNetwork, AnAcquireThatArrivesAfterItsCallerGaveUpIsUndone) {
    connect(hasty());
    const GrantWatch grant{servers, mine(kind)};
    on_each_proxy(hold_requests);
    EXPECT_TRUE(fails_with(Errc::unavailable, [&] { mine(kind).try_for(0s); }));
    servers.heal();
    grant.await();
    EXPECT_TRUE(comes_free(kind));
}

TEST_P(FaultyNetwork, AGrantThatArrivesAfterItsLeaseIsNeverReturned) {
    connect(patient());
    const GrantWatch grant{servers, mine(kind)};
    on_each_proxy(hold_replies);
    auto caller = std::async(std::launch::async, [&]() -> std::uint64_t {
        try {
            return mine(kind, renewed(100ms)).try_for(0s).token();
        } catch (const Error& error) {
            EXPECT_EQ(error.errc(), Errc::unavailable);
            return 0;
        }
    });
    grant.await();
    wait_for("the expiry", [&] { return keys().empty(); });
    take_key(kind);
    servers.heal();
    EXPECT_EQ(caller.get(), 0U);
    delete_key(kind);
}

TEST_P(FaultyNetwork, ValidityCountsFromTheRequestAndNotFromTheReply) {
    if (kind == Kind::pooled) GTEST_SKIP() << "a pool renews as soon as it has joined its channel";
    connect(patient());
    const GrantWatch grant{servers, mine(kind)};
    on_each_proxy(hold_replies);
    auto caller = std::async(std::launch::async, [&] { return mine(kind).take().valid_until(); });
    grant.await();
    const auto granted = Clock::now();
    std::this_thread::sleep_for(50ms);
    servers.heal();
    EXPECT_LE(caller.get(), granted + LockOptions{}.lease * 99 / 100);
}

TEST_P(FaultyNetwork, AReleaseIntoACutLinkReturnsAndIsDoneOnceTheLinkHeals) {
    connect(hasty());
    {
        const auto hold = mine(kind).take();
        on_each_proxy(shut);
    }

    EXPECT_EQ(events.await(EventType::released, event_name(kind)).status, ReleaseStatus::unknown);
    EXPECT_FALSE(keys().empty());
    servers.heal();
    EXPECT_TRUE(comes_free(kind));
}

TEST_P(FaultyNetwork, AReleaseWhoseReplyIsLostIsNotCalledALoss) {
    connect(patient());
    std::future<void> network;
    {
        const auto hold = mine(kind).take();
        on_each_proxy(hold_replies);
        network = std::async(std::launch::async, [&] {
            EXPECT_TRUE(eventually([&] { return keys().empty(); }));
            on_each_proxy(cut);
            servers.heal();
        });
    }
    network.get();
    EXPECT_NE(events.await(EventType::released, event_name(kind)).status, ReleaseStatus::lost);
    EXPECT_EQ(events.count(EventType::lost, event_name(kind)), 0U);
}

TEST_P(FaultyNetwork, AReleaseThatMeetsARenewalIsNotALoss) {
    connect(patient());
    const auto* owner = servers.owners(mine(kind).keys().front()).front();
    const auto& proxy = servers.proxy(servers.index_of(*owner));
    {
        const auto hold = mine(kind, renewed(short_lease)).take();
        std::this_thread::sleep_until(hold.valid_until() - short_lease * 3 / 4);
        on_each_proxy([](Proxy& each) { each.delay(Flow::requests, 100ms); });
        wait_for("a renewal", [&] { return proxy.pending(Flow::requests) > 0; });
    }
    EXPECT_EQ(events.await(EventType::released, event_name(kind)).status, ReleaseStatus::released);
    EXPECT_EQ(events.count(EventType::lost, event_name(kind)), 0U);
}

TEST_P(FaultyNetwork, AnOutageIsAnErrorAndNotBusyAndAPatientCallRidesItOut) {
    connect(hasty());
    const auto lock = mine(kind);
    on_each_proxy(shut);
    EXPECT_TRUE(fails_with(Errc::unavailable, "127.0.0.1:", [&] { lock.try_for(0s); }));
    const auto start = Clock::now();
    EXPECT_TRUE(fails_with(Errc::unavailable, [&] { lock.try_for(100ms); }));
    EXPECT_GE(Clock::now() - start, 100ms);

    auto caller = std::async(std::launch::async, [&] { return lock.take().token(); });
    EXPECT_EQ(caller.wait_for(hasty().outage_timeout + 50ms), std::future_status::timeout);
    servers.heal();
    EXPECT_NE(caller.get(), 0U);
}

TEST_P(EveryDeployment, SilentServersLoseALeaseByItsDeadlineAndKeepNoCallWaiting) {
    client = servers.client(events.watching(hasty()));
    auto holds = hold_each({Kind::mutex, Kind::recursive, Kind::reader}, renewed(short_lease));
    auto lasting = mine(Kind::writer).take();
    const auto deadline = lasting.valid_until();
    servers.freeze();
    const auto frozen = Clock::now();

    EXPECT_TRUE(
        fails_with(Errc::unavailable, [&] { static_cast<void>(lasting.lease().extend(60s)); }));
    EXPECT_LT(lasting.valid_until(), deadline + 1s);
    EXPECT_TRUE(lasting);
    EXPECT_EQ(lasting.lease().release(), ReleaseStatus::unknown);

    const auto start = Clock::now();
    EXPECT_TRUE(fails_with(Errc::unavailable, [&] { Hold{client.mutex(name).acquire()}; }));
    EXPECT_GE(Clock::now() - start, hasty().outage_timeout);

    std::this_thread::sleep_until(frozen + short_lease);
    for (const auto& hold : holds) EXPECT_FALSE(hold);
    EXPECT_NO_THROW(events.await(EventType::lost, name_for(Kind::recursive)));
    EXPECT_GE(events.count(EventType::renewal_failed, name_for(Kind::recursive)), 1U);
    holds.clear();
    EXPECT_LT(Clock::now() - frozen, patience);
    servers.thaw();
    EXPECT_EQ(events.await(EventType::released, name_for(Kind::recursive)).status,
              ReleaseStatus::lost);
}

TEST(LostGrant, OfAPeriodsRunDoesNotUseThePeriodUp) {
    for (const auto topology : {Topology::single, Topology::quorum}) {
        std::atomic<std::size_t> lost_grants{0};
        const auto servers = Deployment::start(topology, {{}, false, true});
        for (std::size_t index = 0; index < servers->size(); ++index) {
            servers->proxy(index).filter(
                Flow::replies, [&proxy = servers->proxy(index), &lost_grants](std::string& chunk) {
                    // A token: only a grant is so large a number.
                    if (chunk.size() != 19 || chunk[0] != ':') return true;
                    ++lost_grants;
                    proxy.heal();
                    return false;
                });
        }
        const auto job = servers->client(patient()).once_per_period("report", 366 * 24h);
        EXPECT_TRUE(job.try_acquire_for(promptly).held());
        EXPECT_GT(lost_grants, servers->size() / 2);
        EXPECT_FALSE(is_free(job));
    }
}

TEST(ServerHealth, IsToldToTheObserverAndTokensRiseOverAnEmptyRestart) {
    Server server;
    const Events events;
    const auto mutex = Client{server.url(), events.watching(patient())}.mutex("job");
    const auto before = mutex.acquire().token();
    EXPECT_EQ(events.await(EventType::server_up, "").server, server.address());

    server.kill();
    EXPECT_TRUE(
        fails_with(Errc::unavailable, server.address(), [&] { Hold{mutex.try_acquire()}; }));
    EXPECT_EQ(events.await(EventType::server_down, "").error, Errc::unavailable);

    server.restart();
    EXPECT_GT(mutex.try_acquire_for(promptly).token(), before);
    EXPECT_TRUE(eventually([&] { return events.count(EventType::server_up, "") == 2; }));
}

}  // namespace
}  // namespace redlock::test
