#include <cmath>
#include <sstream>
#include <thread>

#include <gtest/gtest.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <redlock/error.hpp>
#include <redlock/prometheus.hpp>

#include "support/deployment.hpp"
#include "support/eventually.hpp"
#include "support/expectations.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

class Metrics : public testing::Test {
protected:
    std::string scrape() const {
        return prometheus::TextSerializer{}.Serialize(registry->Collect());
    }

    /// The value of `redis_lock_<name>{<labels>}`, or -1 if there is no such series.
    double value(const std::string& name, const std::string& labels = R"(group="stock")") const {
        const std::string text = scrape();
        const std::string series = "\nredis_lock_" + name + "{" + labels + "} ";
        const std::size_t at = text.find(series);
        return at == std::string::npos ? -1 : std::stod(text.substr(at + series.size()));
    }

    double count(const std::string& name, const std::string& outcome) const {
        return value(name, R"(group="stock",outcome=")" + outcome + '"');
    }

    static Event event(EventType type, std::uint64_t id, std::chrono::nanoseconds elapsed = {}) {
        return {type, "sku:" + std::to_string(id), "stock", id, 0, elapsed};
    }

    static void acquire(const Observer& observer, std::uint64_t id) {
        observer(event(EventType::requested, id));
        observer(event(EventType::acquired, id));
    }

    ClientOptions observed() const {
        ClientOptions options = Deployment::client_options();
        options.observer = observe;
        return options;
    }

    std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
    Observer observe = prometheus_observer(registry);
};

TEST_F(Metrics, EveryOutcomeEndsAWait) {
    for (std::uint64_t id = 1; id <= 5; ++id) observe(event(EventType::requested, id));
    EXPECT_EQ(value("waiters"), 5);
    EXPECT_EQ(value("losses_total"), 0);

    observe(event(EventType::acquired, 1, 500ms));
    EXPECT_EQ(count("acquisitions_total", "acquired"), 1);
    observe(event(EventType::busy, 2, 2s));
    EXPECT_EQ(count("acquisitions_total", "busy"), 1);
    std::uint64_t id = 3;
    for (const auto& [error, outcome] : {std::pair{Errc::cancelled, "cancelled"},
                                         {Errc::unavailable, "unavailable"},
                                         {Errc::auth, "error"}}) {
        EXPECT_EQ(count("acquisitions_total", outcome), 0) << outcome;
        Event failure = event(EventType::failed, id++, 1s);
        failure.error = error;
        observe(failure);
        EXPECT_EQ(count("acquisitions_total", outcome), 1) << outcome;
    }
    EXPECT_EQ(value("waiters"), 0);
    EXPECT_EQ(value("wait_seconds_sum"), 5.5);
    EXPECT_EQ(value("wait_seconds_bucket", R"(group="stock",le="1")"), 4);
    EXPECT_EQ(scrape().find("sku:"), std::string::npos);
}

TEST_F(Metrics, TheOldestWaitShowsWhileItLasts) {
    const auto oldest = [&] { return value("oldest_wait_timestamp_seconds"); };
    const auto remind = [&](std::uint64_t id, std::chrono::seconds elapsed) {
        Event reminder = event(EventType::still_waiting, id, elapsed);
        reminder.time += 1000s;
        observe(reminder);
    };
    for (const std::uint64_t id : {1U, 2U}) observe(event(EventType::requested, id));
    EXPECT_TRUE(std::isnan(oldest()));
    remind(2, 10s);
    remind(1, 20s);
    remind(1, 20s);
    EXPECT_EQ(oldest(), 980);
    observe(event(EventType::acquired, 1));
    EXPECT_EQ(oldest(), 990);
    observe(event(EventType::busy, 2));
    EXPECT_TRUE(std::isnan(oldest()));
}

TEST_F(Metrics, ALossCountsOnceWhetherOrNotTheReleaseFindsIt) {
    acquire(observe, 1);
    acquire(observe, 2);
    observe(event(EventType::lost, 1, 3s));
    EXPECT_EQ(value("held"), 1);
    for (const std::uint64_t id : {1U, 2U}) {
        Event release = event(EventType::released, id, 4s);
        release.status = ReleaseStatus::lost;
        observe(release);
    }
    EXPECT_EQ(value("losses_total"), 2);
    EXPECT_EQ(value("held"), 0);
    EXPECT_EQ(value("hold_seconds_sum"), 7);
}

TEST_F(Metrics, ALossWithNoIdCountsOnceAndEndsNoOtherHold) {
    acquire(observe, 1);
    observe(event(EventType::lost, 0));
    EXPECT_EQ(value("losses_total"), 1);
    EXPECT_EQ(value("held"), 1);
}

TEST_F(Metrics, TheOldestHoldIsTheOldestOfAllObservers) {
    const auto oldest = [&] { return value("oldest_hold_timestamp_seconds"); };
    const auto now = [] {
        const auto time = std::chrono::system_clock::now().time_since_epoch();
        return std::chrono::duration<double>{time}.count();
    };
    const Observer other = prometheus_observer(registry);
    acquire(observe, 1);
    const double first = oldest();
    EXPECT_NEAR(first, now(), 60);
    ASSERT_TRUE(eventually([&] { return now() > first + 0.001; }));
    acquire(other, 2);
    EXPECT_EQ(oldest(), first);
    EXPECT_EQ(value("held"), 2);
    observe(event(EventType::released, 1));
    EXPECT_GT(oldest(), first);
    other(event(EventType::released, 2));
    EXPECT_TRUE(std::isnan(oldest()));
}

TEST_F(Metrics, GroupsAreBoundedAndStayText) {
    const auto request = [&](const std::string& group) {
        observe({EventType::requested, "name", group, 1});
    };
    request("");
    request("a\"\n\xff");
    for (int i = 0; i < 200; ++i) request(std::to_string(i));
    EXPECT_EQ(value("waiters", R"(group="default")"), 1);
    EXPECT_EQ(value("waiters", "group=\"a\\\"\\n\xef\xbf\xbd\""), 1);
    EXPECT_EQ(value("waiters", R"(group="other")"), 102);
}

TEST_F(Metrics, TheNextObserverGetsEveryEvent) {
    std::vector<EventType> seen;
    const Observer both =
        prometheus_observer(registry, [&](const Event& e) { seen.push_back(e.type); });
    both(event(EventType::renewal_failed, 1));
    both(Event{EventType::warning});
    EXPECT_EQ(seen, (std::vector{EventType::renewal_failed, EventType::warning}));
    EXPECT_EQ(count("renewals_total", "failed"), 1);
}

TEST_F(Metrics, ANullRegistryIsRefused) {
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "needs a registry",
                           [] { static_cast<void>(prometheus_observer(nullptr)); }));
}

TEST_F(Metrics, SeveralClientsAddUpWhileBeingScraped) {
    const Server server;
    LockOptions stock;
    stock.group = "stock";
    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads) {
        thread = std::thread{[&] {
            ClientOptions options;
            options.observer = prometheus_observer(registry);
            const Mutex mutex = Client{server.url(), options}.mutex("sku", stock);
            for (int i = 0; i < 25; ++i) mutex.acquire().release();
        }};
    }
    EXPECT_TRUE(eventually([&] { return value("hold_seconds_count") == 100; }));
    for (std::thread& thread : threads) thread.join();
    EXPECT_EQ(count("acquisitions_total", "acquired"), 100);
    EXPECT_EQ(value("held"), 0);
    EXPECT_EQ(value("waiters"), 0);
    EXPECT_EQ(value("losses_total"), 0);
}

TEST_F(Metrics, FollowARealLeaseThroughRenewalAndLoss) {
    const Server server;
    LockOptions stock;
    stock.group = "stock";
    const Lease lease = Client{server.url(), observed()}.mutex("sku", stock).acquire();
    ASSERT_TRUE(lease.extend(1min));
    EXPECT_TRUE(eventually([&] { return count("renewals_total", "renewed") >= 1; }));
    EXPECT_EQ(value("held"), 1);
    server.command({"DEL", "lock:sku"});
    ASSERT_FALSE(lease.extend(2min));
    EXPECT_TRUE(eventually([&] { return value("losses_total") == 1; }));
    EXPECT_EQ(value("held"), 0);
}

TEST_F(Metrics, FollowAQuorumMemberDownAndUp) {
    const auto quorum = Deployment::start(Topology::quorum);
    const Mutex mutex = quorum->client(observed()).mutex("sku");
    const auto reports = [&](std::size_t member, double health) {
        return eventually([&] {
            mutex.acquire().release();
            return value("server_up", "server=\"" + quorum->server(member).address() + '"') ==
                   health;
        });
    };
    EXPECT_TRUE(reports(0, 1));
    quorum->server(0).kill();
    EXPECT_TRUE(reports(0, 0));
    EXPECT_TRUE(reports(1, 1));
    quorum->server(0).restart();
    EXPECT_TRUE(reports(0, 1));
}

}  // namespace
}  // namespace redlock::test
