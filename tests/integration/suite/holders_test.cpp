// Who holds a lock: notes, watching, clearing one holder, and checking a hold in a script.

#include <atomic>
#include <future>
#include <mutex>

#include "integration/suite/fixtures.hpp"
#include "support/command_log.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

using namespace std::string_literals;

LockOptions noted(std::string note, LockOptions options = {}) {
    options.note = std::move(note);
    return options;
}

/// Keeps the holders' notes of each report of a watch, joined.
class Reports {
public:
    Reports(const Client& client, const std::string& name)
        : watch_{client.watch(name, [this](const LockInfo& lock) {
              std::string notes;
              for (const HolderInfo& holder : lock.holders) notes += holder.note;
              const std::lock_guard guard{mutex_};
              notes_.push_back(notes);
          })} {}

    std::vector<std::string> all() const {
        const std::lock_guard guard{mutex_};
        return notes_;
    }
    bool come_to(const std::string& notes) const {
        return eventually([&] { return !all().empty() && all().back() == notes; }, promptly);
    }

private:
    mutable std::mutex mutex_;
    std::vector<std::string> notes_;
    Watch watch_;
};

TEST_P(EveryKind, ANoteIsReadBackWholeAndStaysText) {
    std::string note = "weight=3 permits=9 \0\n\xff%s seat=1 once=5"s;
    note += std::string(256 - note.size() - 5, '"') + " pool";
    const auto lock = mine(kind, noted(note));
    const auto hold = lock.take();
    const LockInfo seen = other.inspect(lock.names().back());
    ASSERT_EQ(seen.holders.size(), 1U);
    EXPECT_EQ(seen.holders[0].note, note);
    EXPECT_EQ(seen.holders[0].weight, 1U);
    EXPECT_EQ(seen.holders[0].pooled, kind == Kind::pooled);
    EXPECT_EQ(seen.permits, kind == Kind::semaphore ? 1U : 0U);
    EXPECT_TRUE(is_busy(kind));
}

TEST_F(OneServer, NoCallerHoldsUnderAnothersNote) {
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "256",
                           [&] { (void)client.mutex(name, noted(std::string(257, 'x'))); }));
    in_threads(4, [&](std::size_t index) {
        const std::string note = std::to_string(index % 2);
        for (int round = 0; round < 20; ++round) {
            const Lease lease = client.mutex(name, noted(note)).acquire();
            EXPECT_EQ(other.inspect(name).holders.at(0).note, note);
        }
    });
    auto outer = client.recursive_mutex(name, noted("outer"));
    auto plain = client.recursive_mutex(name);
    auto inner = client.recursive_mutex(name, noted("inner"));
    const std::lock_guard first{outer};
    const std::lock_guard second{plain};
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "note", [&] { inner.lock(); }));
}

TEST_P(EveryDeployment, AWatchReportsEachChangeOfHolderOnceAndAnExpiryToo) {
    const Reports reports{other, name};
    ASSERT_TRUE(reports.come_to(""));
    Lease first = client.mutex(name, noted("first", renewed(short_lease))).acquire();
    ASSERT_TRUE(reports.come_to("first"));
    events.await(EventType::renewed, name);
    const Lease second =
        client.mutex(name, noted("second", fixed(short_lease))).adopt(first.transfer());
    ASSERT_TRUE(reports.come_to("second"));
    ASSERT_TRUE(reports.come_to(""));
    EXPECT_EQ(reports.all(), (std::vector<std::string>{"", "first", "second", ""}));
}

TEST(Watching, GoesOnPastAFrozenServerOfAQuorumAndAfterAnOutage) {
    const auto servers = Deployment::start(Topology::quorum);
    const Client leader = servers->client(patient());
    const Reports reports{servers->client(patient()), "leader"};
    ASSERT_TRUE(reports.come_to(""));
    servers->server(0).freeze();
    servers->server(1).command({"SET", "lock:leader", "what a failed attempt left"});
    Lease lease = leader.mutex("leader", noted("one")).acquire();
    EXPECT_TRUE(reports.come_to("one"));
    servers->server(0).thaw();
    lease.release();
    EXPECT_TRUE(reports.come_to(""));
    for (std::size_t index = 0; index < servers->size(); ++index) servers->server(index).restart();
    lease = leader.mutex("leader", noted("two")).acquire();
    EXPECT_TRUE(reports.come_to("two"));
}

TEST(Watching, WritesNothingAndEndsWithItsHandle) {
    const Server server;
    const Client client{server.url(), patient()};
    std::atomic<int> calls{0};
    std::promise<void> entered;
    std::promise<void> may_leave;
    Watch watch = client.watch("a", [&](const LockInfo&) {
        entered.set_value();
        may_leave.get_future().wait();
        ++calls;
    });
    entered.get_future().wait();
    CommandLog log{server};
    std::size_t polls = 0;
    ASSERT_TRUE(eventually([&] { return (polls += log.take_count("EVAL")) >= 2; }));
    EXPECT_EQ(server.info("rdb_changes_since_last_save"), "0");

    auto ending = std::async(std::launch::async, [&] {
        watch = {};
        return calls.load();
    });
    EXPECT_EQ(ending.wait_for(50ms), std::future_status::timeout);
    may_leave.set_value();
    EXPECT_EQ(ending.get(), 1);
}

TEST(Watching, SendsASlowServerOneLookAtATime) {
    const Server server;
    Proxy proxy{server.port()};
    const Client client{proxy.url(), patient()};
    const Reports reports{client, "a"};
    ASSERT_TRUE(reports.come_to(""));
    proxy.hold(Flow::replies);
    CommandLog log{server};
    // Another watch's polls tell the time.
    const Reports metronome{Client{server.url(), patient()}, "tick"};
    std::size_t ticks = 0;
    std::size_t looks = 0;
    ASSERT_TRUE(eventually([&] {
        for (const std::string& command : log.take()) {
            ticks += contains(command, "lock:tick") ? 1U : 0U;
            looks += contains(command, "lock:a") ? 1U : 0U;
        }
        return ticks >= 5;
    }));
    EXPECT_LE(looks, 1U);
    proxy.pass();
}

TEST(Watching, ACallbackMayEndItsOwnWatchAndTheClient) {
    const Server server;
    const auto watch = std::make_shared<std::promise<Watch>>();
    std::promise<void> ended;
    {
        const Client client{server.url(), patient()};
        EXPECT_TRUE(fails_with(Errc::invalid_argument, [&] { (void)client.watch("a", nullptr); }));
        watch->set_value(
            client.watch("a", [&ended, own = watch->get_future()](const LockInfo&) mutable {
                own.get();
                ended.set_value();
            }));
    }
    EXPECT_EQ(ended.get_future().wait_for(patience), std::future_status::ready);
    EXPECT_TRUE(eventually([&] { return server.info("connected_clients") == "1"; }));
}

TEST_P(EveryKind, AForcedReleaseOfOneHolderLeavesAnothersHold) {
    const auto lock = mine(kind);
    const auto hold = lock.take();
    const std::string& held = lock.names().back();
    const std::string label = other.inspect(held).holders.at(0).label;
    EXPECT_FALSE(other.force_release_holder(held, '1' + label));
    EXPECT_FALSE(other.force_release_holder(held, label + 'x'));
    EXPECT_EQ(other.inspect(held).holders.size(), 1U);
    EXPECT_TRUE(other.force_release_holder(held, ' ' + label + '\n'));
    EXPECT_TRUE(other.mutex(held).try_acquire_for(promptly).held());
}

TEST_F(OneServer, AForcedReleaseOfOneHolderFreesOnlyItsPermits) {
    const auto vendor = client.semaphore(name, 5);
    const Lease heavy = vendor.weighted(3).acquire();
    const Lease light = vendor.acquire();
    const std::string label = client.inspect(name).holders.at(0).label;
    const std::string key = "lock:" + name;
    servers.command(key, {"ZADD", key, "99999999999999", "redlock1 ab:1 5 7@Web-1 -"});
    EXPECT_TRUE(other.force_release_holder(name, label));
    EXPECT_TRUE(is_free(vendor.weighted(4)));
    EXPECT_FALSE(is_free(vendor.weighted(5)));
    EXPECT_TRUE(other.force_release_holder(name, "7@WEB-1"));

    servers.command(key, {"SET", key, "another library's"});
    EXPECT_FALSE(other.force_release_holder(name, label));
    for (const char* wrong : {"", "web-1", "@web-1", "7", "7@web 1"}) {
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "4121@web-1",
                               [&] { other.force_release_holder(name, wrong); }));
    }
    EXPECT_TRUE(other.force_release(name));
}

TEST_P(EveryDeployment, TheManualsScriptDeductsStockOnlyWhileTheLockIsHeld) {
    const std::string sku = '{' + name + '}';
    Lease lease = client.mutex(sku).acquire();
    if (GetParam() == Topology::quorum) {
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "quorum", [&] { (void)lease.key(); }));
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "quorum", [&] { (void)lease.owner(); }));
        return;
    }
    const std::string page = manual_page("recipes.md");
    const std::size_t start = page.find("```lua\n") + 7;
    const std::string script = page.substr(start, page.find("```", start) - start);
    const std::string stock = "stock:" + sku;
    const auto deduct = [&, key = lease.key()](const std::string& owner, const char* count) {
        return servers.command(key, {"EVAL", script, "2", key, stock, owner, count}).integer;
    };
    servers.command(stock, {"SET", stock, "5"});
    const std::string owner = lease.owner();
    EXPECT_EQ(deduct(owner, "2"), 3);
    EXPECT_EQ(deduct(owner, "4"), -1);

    other.force_release(sku);
    EXPECT_EQ(deduct(owner, "1"), -2);
    Lease reader = other.shared_mutex(sku).acquire_shared();
    EXPECT_EQ(deduct(owner, "1"), -2);
    reader.release();
    const Lease next = other.mutex(sku).acquire();
    EXPECT_EQ(deduct(owner, "1"), -2);
    lease.release();
    EXPECT_EQ(lease.owner(), "");
    EXPECT_EQ(lease.key(), "lock:" + sku);
    EXPECT_EQ(deduct(lease.owner(), "1"), -2);
    EXPECT_EQ(deduct(next.owner(), "3"), 0);
    servers.erase(stock);
}

TEST_F(OneServer, AnOwnerThatWasRevealedIsNotPassedToTheNextHolder) {
    auto pooled = client.pool().mutex(name);
    std::string earlier;
    for (int round = 0; round < 3; ++round) {
        const std::lock_guard guard{pooled};
        const std::string owner = pooled.lease().owner();
        EXPECT_EQ(servers.command("", {"GET", pooled.lease().key()}).text, owner);
        EXPECT_NE(std::exchange(earlier, owner), owner);
    }
}

TEST_F(OneServer, EachNameOfALeaseHasItsKeyAndOwner) {
    const Lease lease = client.multi_mutex({name + "b", name + "a"}).acquire();
    EXPECT_EQ(lease.key(), "lock:" + name + "a");
    EXPECT_EQ(servers.command("", {"GET", lease.key(name + "b")}).text, lease.owner(name + "b"));
    EXPECT_NE(lease.owner(name + "b"), lease.owner());
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "cover", [&] { (void)lease.owner("c"); }));
}

}  // namespace
}  // namespace redlock::test
