// Whom a watch names, and what it costs.

#include <algorithm>
#include <mutex>

#include "integration/election/candidate.hpp"
#include "support/command_log.hpp"
#include "support/expectations.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

/// Keeps each report of a watch on "leader".
class Sightings {
public:
    explicit Sightings(const Client& client)
        : watch_{client.watch("leader", [this](const LockInfo& lock) {
              const std::lock_guard guard{mutex_};
              all_.push_back(lock);
          })} {}

    std::vector<LockInfo> all() const {
        const std::lock_guard guard{mutex_};
        return all_;
    }
    bool come_to(const std::function<bool(const LockInfo&)>& condition) const {
        return eventually([&] { return !all().empty() && condition(all().back()); });
    }
    bool come_to_holders(std::size_t count) const {
        return come_to([count](const LockInfo& lock) { return lock.holders.size() == count; });
    }

private:
    mutable std::mutex mutex_;
    std::vector<LockInfo> all_;
    Watch watch_;
};

bool sees_scripts(CommandLog& log, std::size_t count) {
    std::size_t seen = 0;
    return eventually([&] { return (seen += log.take_count("EVAL")) >= count; });
}

class WatchedLeader : public testing::Test {
protected:
    Server server;
    Proxy proxy{server.port()};
    const Client client{server.url(), patient()};
};

TEST_F(WatchedLeader, IsNotNamedOnceItsLeaseMayHaveEndedUnseen) {
    const Sightings sightings{Client{proxy.url(), patient()}};
    const Candidate leader{client, renewed(2s)};
    ASSERT_TRUE(sightings.come_to_holders(1));
    EXPECT_TRUE(leader.comes_to_lead());
    EXPECT_EQ(sightings.all().back().holders.at(0).token, leader.token);

    proxy.hold(Flow::both);
    EXPECT_TRUE(sightings.come_to([](const LockInfo& lock) { return lock.out_of_touch; }));
    EXPECT_TRUE(sightings.all().back().holders.empty());
    proxy.pass();
    EXPECT_TRUE(sightings.come_to_holders(1));
    EXPECT_FALSE(sightings.all().back().out_of_touch);
}

TEST_F(WatchedLeader, IsStillNamedInAnOutageThatItsLeaseOutlasts) {
    const Client cut_off{proxy.url(), patient()};
    const Lease lasting = client.mutex("leader", renewed(10min)).acquire();
    const Lease brief = client.mutex("brief", renewed(2s)).acquire();
    const Sightings sightings{cut_off};
    ASSERT_TRUE(sightings.come_to_holders(1));
    std::atomic<int> reports{0};
    const Watch clock = cut_off.watch("brief", [&](const LockInfo&) { ++reports; });
    ASSERT_TRUE(eventually([&] { return reports == 1; }));

    proxy.hold(Flow::both);
    EXPECT_TRUE(eventually([&] { return reports == 2; }));
    EXPECT_EQ(sightings.all().size(), 1U);
    proxy.pass();
}

TEST_F(WatchedLeader, IsNotNamedWhileNoReplicaHasConfirmedItsGrant) {
    const Sightings sightings{client};
    ASSERT_TRUE(sightings.come_to_holders(0));
    ClientOptions careful = patient();
    careful.min_replicas = 1;
    const auto expect_unnamed = [&] {
        ASSERT_TRUE(eventually([&] { return !client.inspect("leader").holders.empty(); }));
        EXPECT_FALSE(client.election("leader").leader());
        CommandLog log{server};
        EXPECT_TRUE(sees_scripts(log, 8));
        EXPECT_EQ(sightings.all().size(), 1U);
    };
    {
        const PendingAcquire noted = Client{server.url(), careful}
                                         .mutex("leader", with_note("plain"))
                                         .async_acquire(1h, [](AcquireResult) {});
        expect_unnamed();
        server.kill_connections();
    }
    ASSERT_TRUE(eventually([&] { return client.inspect("leader").holders.empty(); }));
    const Candidate candidate{Client{server.url(), careful}};
    expect_unnamed();

    server.command({"CONFIG", "SET", "repl-diskless-sync-delay", "0"});
    const Server replica{{{"replicaof 127.0.0.1 " + std::to_string(server.port())}}};
    EXPECT_TRUE(candidate.comes_to_lead());
    EXPECT_TRUE(sightings.come_to_holders(1));
}

TEST_F(WatchedLeader, OfAReleaseThatPublishesNoTokenIsNamed) {
    server.command({"SET", "lock:leader", "redlock1 ab:1 5 7@web-1/9c41e07b note=old -"});
    EXPECT_EQ(client.election("leader").leader().value_or(HolderInfo{}).note, "old");
    EXPECT_TRUE(Sightings{client}.come_to_holders(1));
}

class WatchedCrowd : public WatchedLeader {
protected:
    static std::string reader(std::size_t number) {
        return "redlock1 ab:" + std::to_string(number) +
               " 5 7@web-1 note=" + std::to_string(number) + " -";
    }
    void add_readers(std::size_t count) const {
        Command add{"ZADD", "lock:leader", "-1", "readers"};
        for (std::size_t number = 0; number < count; ++number) {
            add.insert(add.end(), {"99999999999999", reader(number)});
        }
        server.command(add);
    }
};

TEST_F(WatchedCrowd, IsOnlyCountedUntilTheCountChanges) {
    add_readers(1000);
    const Sightings sightings{Client{proxy.url(), patient()}};
    ASSERT_TRUE(sightings.come_to_holders(1000));
    const std::size_t one_look = proxy.received(Flow::replies);
    CommandLog log{server};
    ASSERT_TRUE(sees_scripts(log, 10));
    // A slow machine may reach the next look that is due.
    EXPECT_LT(proxy.received(Flow::replies), 3 * one_look);

    log.take();
    server.command({"ZREM", "lock:leader", reader(7)});
    ASSERT_TRUE(sightings.come_to_holders(999));
    EXPECT_LT(log.take_count("EVAL"), 8U);
    EXPECT_EQ(sightings.all().size(), 2U);
}

TEST_F(WatchedCrowd, ThatLeavesBeforeItIsCountedIsSeenToLeave) {
    const Sightings sightings{client};
    // The next full look is mostly due only after the test's patience.
    for (int crowd = 0; crowd < 5; ++crowd) {
        add_readers(1000);
        ASSERT_TRUE(sightings.come_to_holders(1000));
        server.command({"DEL", "lock:leader"});
        ASSERT_TRUE(sightings.come_to_holders(0));
    }
}

TEST_F(WatchedCrowd, ShowsAChangeThatKeepsTheCount) {
    add_readers(50);
    const Sightings sightings{client};
    ASSERT_TRUE(sightings.come_to_holders(50));
    CommandLog log{server};
    ASSERT_TRUE(sees_scripts(log, 3));
    server.command({"ZADD", "lock:leader", "1", reader(7), "99999999999999", reader(50)});
    EXPECT_TRUE(sightings.come_to([](const LockInfo& lock) {
        return std::any_of(lock.holders.begin(), lock.holders.end(),
                           [](const HolderInfo& holder) { return holder.note == "50"; });
    }));
}

}  // namespace
}  // namespace redlock::test
