#include <unistd.h>

#include <algorithm>
#include <future>
#include <mutex>

#include <redlock/redlock.hpp>

#include "support/expectations.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using Names = std::vector<std::string>;

Names names_of(const std::vector<LockInfo>& locks) {
    Names names;
    for (const LockInfo& lock : locks) names.push_back(lock.name);
    return names;
}

Client with_prefix(const Deployment& deployment, const std::string& prefix) {
    ClientOptions options = Deployment::client_options();
    options.key_prefix = prefix;
    return deployment.client(options);
}

class Inspection : public testing::TestWithParam<Topology> {
protected:
    Inspection() { deployment.reset(); }

    /// Waits for a quorum's slower members too.
    LockInfo settled(const std::string& name, std::size_t holders, std::size_t waiters = 0) const {
        const std::size_t servers = deployment.urls().size();
        LockInfo lock;
        EXPECT_TRUE(eventually([&] {
            lock = observer.inspect(name);
            return lock.holders.size() == holders && lock.waiters.size() == waiters &&
                   (holders == 0 || lock.holders.back().servers > servers / 2);
        })) << lock.holders.size()
            << " holders and " << lock.waiters.size() << " waiters";
        return lock;
    }

    void put(const Command& command) const { deployment.command(command.at(1), command); }

    Deployment& deployment = Deployment::shared(GetParam());
    Client client = deployment.client();
    Client observer = deployment.client();
    const std::string own_label = std::to_string(getpid()) + "@";
};

TEST_P(Inspection, AFreeNameHasNothingAndLookingLeavesNothing) {
    const LockInfo lock = observer.inspect("job");
    EXPECT_EQ(lock.name, "job");
    EXPECT_EQ(lock.kind, LockKind::none);
    EXPECT_FALSE(observer.force_release("job"));
    EXPECT_TRUE(observer.list().empty());
    EXPECT_TRUE(deployment.lock_keys().empty());
    EXPECT_EQ(error_of([&] { static_cast<void>(observer.inspect("")); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { observer.force_release("~redlock~{3560}token"); }),
              Errc::invalid_argument);
}

TEST_P(Inspection, AMutexShowsItsHolderAgeTimeLeftAndWaiters) {
    const Lease lease = client.mutex("job", fixed(10min)).acquire();
    const auto first = deployment.client().mutex("job").async_acquire(1h, [](AcquireResult) {});
    const auto second = deployment.client().mutex("job").async_acquire(1h, [](AcquireResult) {});
    const LockInfo lock = settled("job", 1, 2);
    EXPECT_EQ(lock.kind, LockKind::mutex);
    EXPECT_TRUE(mentions(lock.waiters.at(0), own_label));
    const HolderInfo& holder = lock.holders.at(0);
    EXPECT_TRUE(mentions(holder.label, own_label));
    EXPECT_FALSE(holder.pooled);
    EXPECT_GT(holder.time_left, 9min);
    EXPECT_LE(holder.time_left, 10min);
    EXPECT_LT(holder.age, 1min);
    EXPECT_TRUE(eventually([&] { return observer.inspect("job").holders.at(0).age > holder.age; }));
}

TEST_P(Inspection, EachHolderPublishesItsTokenAndTakesItBack) {
    LockOptions noted;
    noted.note = "here";
    std::vector<Lease> leases;
    leases.push_back(client.mutex("noted", noted).acquire());
    leases.push_back(client.multi_mutex({"b", "a"}).acquire());
    leases.push_back(client.semaphore("vendor", 2).acquire());
    leases.push_back(client.semaphore("vendor", 2).acquire());
    leases.push_back(client.once_per_period("job", 366 * 24h, OnCrash::retry).acquire());
    const auto shows = [&](const std::string& name, const Lease& lease) {
        const auto holders = observer.inspect(name).holders;
        return std::any_of(holders.begin(), holders.end(),
                           [&](const HolderInfo& each) { return each.token == lease.token(); });
    };
    for (const Lease& lease : leases) {
        EXPECT_TRUE(eventually([&] { return shows(lease.name(), lease); })) << lease.name();
    }
    EXPECT_TRUE(eventually([&] { return shows("b", leases[1]); }));
    leases.clear();
    EXPECT_TRUE(eventually([&] { return deployment.lock_keys() == Names{"lock:job"}; }));
}

TEST_P(Inspection, APublishedTokenFollowsRenewalsAndGoesWithAForcedRelease) {
    const Lease lease = client.mutex("job", fixed(5s)).acquire();
    const Server& server = *deployment.owners("lock:job").front();
    ASSERT_TRUE(eventually([&] { return server.keys("*}held:job").size() == 1; }));
    const std::string key = server.keys("*}held:job").at(0);
    const auto time_left = [&] { return server.command({"PTTL", key}).integer; };
    EXPECT_GT(time_left(), 0);
    EXPECT_LE(time_left(), 6000);
    ASSERT_TRUE(lease.extend(10min));
    EXPECT_TRUE(eventually([&] { return time_left() > 500'000; }));
    EXPECT_TRUE(observer.force_release("job"));
    EXPECT_TRUE(eventually([&] { return deployment.lock_keys().empty(); }));
}

TEST_P(Inspection, ALabelNamesHoldersWaitersAndConnections) {
    ClientOptions options = Deployment::client_options();
    options.label = "check=out:1";
    LockOptions noted;
    noted.note = "service=other";
    Lease lease = deployment.client(options).mutex("job", noted).acquire();
    options.label = "note=x";
    std::promise<bool> granted;
    const auto waiter = deployment.client(options).mutex("job").async_acquire(
        1h, [&](AcquireResult result) { granted.set_value(result.get().held()); });
    const LockInfo lock = settled("job", 1, 1);
    EXPECT_EQ(lock.holders.at(0).service, "check=out:1");
    EXPECT_EQ(lock.holders.at(0).note, "service=other");
    EXPECT_EQ(lock.waiters, Names{process_label()});
    EXPECT_EQ(lock.queue.at(0).service, "note=x");
    EXPECT_LT(lock.queue.at(0).age, 1min);
    EXPECT_TRUE(eventually([&] { return observer.inspect("job").queue.at(0).age > 100ms; }));
    if (GetParam() != Topology::in_process) {
        EXPECT_TRUE(mentions(deployment.command("lock:job", {"CLIENT", "LIST"}).text,
                             " name=check=out:1 "));
    }
    EXPECT_TRUE(observer.force_release_holder("job", process_label()));
    EXPECT_TRUE(granted.get_future().get());
}

TEST(Labels, OneThatRedisWouldRefuseIsRefusedAtOnce) {
    for (const std::string& label :
         {"two words"s, "line\n"s, "caf\xc3\xa9"s, std::string(65, 'x')}) {
        ClientOptions options;
        options.label = label;
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "the label", [&] {
            static_cast<void>(Client{"unix:///nonexistent", options});
        }));
    }
}

TEST(Texts, LocksLeasesEnumsAndEventsSayWhatTheyAre) {
    Deployment& deployment = Deployment::shared(Topology::single);
    deployment.reset();
    const Client client = deployment.client();
    EXPECT_EQ(client.mutex("a").name(), "a");
    EXPECT_EQ(client.recursive_mutex("b").name(), "b");
    EXPECT_EQ(client.shared_mutex("c").name(), "c");
    EXPECT_EQ(client.multi_mutex({"e", "d"}).name(), "d");
    EXPECT_EQ(client.striped_mutex("f", 4).name(), "f");
    EXPECT_EQ(client.striped_mutex("f", 4).stripe(3).acquire().name(), "f:3");
    EXPECT_EQ(Lease{}.name(), "");

    EXPECT_EQ(to_string(Errc::invalid_argument), "invalid_argument");
    EXPECT_EQ(to_string(JobOutcome::running), "running");
    EXPECT_EQ(to_string(static_cast<LockKind>(99)), "99");
    Event event{EventType::failed, "a\n", "stock", 7, 0, 1'050us};
    event.error = Errc::unavailable;
    event.message = "no\nanswer";
    EXPECT_EQ(
        to_string(event),
        R"(failed "a\x0a" group="stock" id=7 elapsed=1.050ms error=unavailable: no\x0aanswer)");
}

TEST(Texts, AnEventHasItsTime) {
    std::promise<Event> first;
    ClientOptions options = Deployment::client_options();
    options.observer = [&first](const Event& event) {
        if (event.type == EventType::requested) first.set_value(event);
    };
    const auto before = std::chrono::system_clock::now();
    const Lease lease =
        Deployment::shared(Topology::single).client(options).mutex("timed").acquire();
    const auto after = std::chrono::system_clock::now();
    const auto time = first.get_future().get().time;
    EXPECT_TRUE(before <= time && time <= after);
}

TEST_P(Inspection, EachKindIsToldApart) {
    auto recursive = client.recursive_mutex("recursive");
    const std::lock_guard outer{recursive};
    const std::lock_guard inner{recursive};
    EXPECT_EQ(settled("recursive", 1).kind, LockKind::recursive_mutex);
    EXPECT_TRUE(eventually([&] { return settled("recursive", 1).holders.at(0).depth == 2; }));

    const Lease reader = client.shared_mutex("shared").acquire_shared();
    const Lease other_reader = client.shared_mutex("shared").acquire_shared();
    EXPECT_EQ(settled("shared", 2).kind, LockKind::readers);

    const Lease permit = client.semaphore("vendor", 3).acquire();
    const Lease other_permit = client.semaphore("vendor", 3).acquire();
    const LockInfo vendor = settled("vendor", 2);
    EXPECT_EQ(vendor.kind, LockKind::semaphore);
    EXPECT_EQ(vendor.permits, 3U);
    EXPECT_TRUE(mentions(vendor.holders.at(0).label, own_label));

    const Lease pooled = client.pool().mutex("hot").acquire();
    EXPECT_TRUE(settled("hot", 1).holders.at(0).pooled);
}

TEST_P(Inspection, APeriodIsRunningAndThenDoneUntilItIsCleared) {
    const OncePerPeriod job = client.once_per_period("job", 366 * 24h);
    Lease run = job.acquire();
    EXPECT_FALSE(settled("job", 1).done_for);
    run.release();
    const LockInfo done = settled("job", 0);
    EXPECT_EQ(done.kind, LockKind::once_per_period);
    EXPECT_GT(done.done_for, 0ms);
    EXPECT_TRUE(observer.force_release("job"));
    EXPECT_TRUE(is_free(job));
}

TEST_P(Inspection, AnExpiredShareIsNotShown) {
    const Lease staying = client.shared_mutex("shared").acquire_shared();
    const Lease crashed = client.shared_mutex("shared", fixed(500ms)).acquire_shared();
    EXPECT_GT(settled("shared", 1).holders.at(0).time_left, 500ms);
}

TEST_P(Inspection, OtherLibrariesLocksAreShownAsSuchAndCanBeCleared) {
    put({"SET", "lock:py", "8d1f0c"});
    put({"HSET", "lock:java", "0b7ac1de-55aa-4c1e-9d35-7c2f6f1b9a10:41", "3"});
    put({"PEXPIRE", "lock:java", "600000"});
    const std::vector<LockInfo> locks = observer.list();
    ASSERT_EQ(names_of(locks), (Names{"java", "py"}));
    for (const LockInfo& lock : locks) {
        EXPECT_EQ(lock.kind, LockKind::foreign);
        EXPECT_EQ(lock.holders.at(0).label, "");
        EXPECT_FALSE(lock.holders.at(0).age);
        EXPECT_TRUE(observer.force_release(lock.name));
    }
    EXPECT_EQ(locks[0].holders.at(0).depth, 3U);
    EXPECT_GT(locks[0].holders.at(0).time_left, 9min);
    EXPECT_FALSE(locks[1].holders.at(0).time_left);
    EXPECT_TRUE(deployment.lock_keys().empty());
}

TEST_P(Inspection, DataThatIsNoLockIsShownButNeverDeleted) {
    put({"RPUSH", "lock:list", "a"});
    put({"HSET", "lock:hash", "name", "Ada"});
    put({"ZADD", "lock:scores", "1", "Ada"});
    put({"SET", "lock:page", std::string(100'000, 'x')});
    const std::vector<LockInfo> locks = observer.list();
    EXPECT_EQ(locks.size(), 4U);
    for (const LockInfo& lock : locks) {
        EXPECT_EQ(lock.kind, LockKind::foreign);
        EXPECT_TRUE(
            fails_with(Errc::conflict, "not a lock", [&] { observer.force_release(lock.name); }));
    }
    EXPECT_EQ(deployment.lock_keys().size(), 4U);
}

TEST_P(Inspection, AListingIsWholeSortedAndFiltered) {
    Names names{"a\0\xff"s, "{a}b", "}{"};
    for (int i = 0; i < 300; ++i) names.push_back("job:" + std::to_string(i));
    std::sort(names.begin(), names.end());
    for (const std::string& name : names) put({"SET", "lock:" + name, "x"});
    put({"SET", "elsewhere", "x"});
    const Lease lease = client.mutex("~held").acquire();
    const auto waiter = deployment.client().mutex("~held").async_acquire(1h, [](AcquireResult) {});
    settled("~held", 1, 1);
    names.emplace_back("~held");
    EXPECT_EQ(names_of(observer.list()), names);
    EXPECT_EQ(names_of(observer.list("job:29[78]")), (Names{"job:297", "job:298"}));
    EXPECT_EQ(names_of(observer.list("*held")), Names{"~held"});
}

TEST_P(Inspection, APrefixIsNotAPattern) {
    const Client odd = with_prefix(deployment, "lock:[a]*?\\");
    const Lease mine = odd.mutex("mine").acquire();
    const Lease other = client.mutex("abc-other").acquire();
    EXPECT_EQ(names_of(odd.list()), Names{"mine"});
}

TEST_P(Inspection, AForcedReleaseLetsTheNextWaiterInAndTheHolderFindsOut) {
    const Lease stuck = client.mutex("job", fixed(10min)).acquire();
    auto next = std::async(std::launch::async,
                           [&] { return deployment.client().mutex("job").try_acquire_for(30s); });
    settled("job", 1, 1);
    EXPECT_TRUE(observer.force_release("job"));
    const Lease lease = next.get();
    EXPECT_GT(lease.token(), stuck.token());
    EXPECT_TRUE(stuck.held());
    EXPECT_FALSE(stuck.extend(20min));
    EXPECT_TRUE(lease.extend(1min));
}

TEST_P(Inspection, AForcedReleaseRemovesEveryShare) {
    const Semaphore vendor = client.semaphore("vendor", 2);
    const Lease first = vendor.acquire();
    const Lease second = vendor.acquire();
    EXPECT_TRUE(observer.force_release("vendor"));
    EXPECT_FALSE(first.extend(1min));
    EXPECT_FALSE(second.extend(1min));
}

REDLOCK_INSTANTIATE(Inspection, testing::ValuesIn(topologies()));

TEST(InspectionOnOneServer, AListingScansPastManyOtherKeys) {
    const Server server;
    server.command({"EVAL", "for i = 1, 20000 do redis.call('SET', 'page:' .. i, 1) end", "0"});
    const Client client{server.url()};
    const Lease lease = client.multi_mutex({"a", "b", "c"}).acquire();
    EXPECT_EQ(names_of(client.list()), (Names{"a", "b", "c"}));
    EXPECT_FALSE(mentions(server.command({"INFO", "commandstats"}).text, "cmdstat_keys:"));
}

TEST(InspectionOnOneServer, AForcedReleaseAnnouncesItselfEvenOnAFullServer) {
    const Server server;
    const Client client{server.url()};
    const Lease stuck = client.mutex("job").acquire();
    Proxy proxy{server.port()};
    const auto waiter = Client{proxy.url()}.mutex("job").async_acquire(1h, [](AcquireResult) {});
    ASSERT_TRUE(eventually([&] { return client.inspect("job").waiters.size() == 1; }));
    proxy.hold(Flow::requests);  // A full server would refuse its next attempt, and it would leave.
    server.command({"CONFIG", "RESETSTAT"});
    server.command({"CONFIG", "SET", "maxmemory", "1"});
    EXPECT_EQ(client.list().size(), 1U);
    EXPECT_TRUE(client.force_release("job"));
    EXPECT_TRUE(mentions(server.command({"INFO", "commandstats"}).text, "cmdstat_publish:"));
    proxy.heal();
}

TEST(InspectionOnAQuorum, ViewsAreMergedWhileAMajorityAnswers) {
    const auto quorum = Deployment::start(Topology::quorum);
    const Client client = quorum->client();
    for (std::size_t i = 0; i < 5; ++i) {
        quorum->server(i).command({"SET", "lock:job", i == 0 ? "loser" : "winner", "PX",
                                   std::to_string(100'000 * (i + 1))});
    }
    const LockInfo lock = client.inspect("job");
    ASSERT_EQ(lock.holders.size(), 2U);
    EXPECT_EQ(lock.holders[0].servers, 4U);
    EXPECT_EQ(lock.holders[1].servers, 1U);
    EXPECT_GT(lock.holders[0].time_left, 200s) << "until it is on less than a majority";
    EXPECT_LE(lock.holders[0].time_left, 300s);

    quorum->server(0).kill();
    quorum->server(1).kill();
    EXPECT_EQ(client.list().at(0).holders.at(0).servers, 3U);
    EXPECT_TRUE(client.force_release("job"));
    EXPECT_TRUE(quorum->lock_keys().empty());

    quorum->server(2).kill();
    EXPECT_EQ(error_of([&] { static_cast<void>(client.inspect("job")); }), Errc::unavailable);
    EXPECT_EQ(error_of([&] { static_cast<void>(client.list()); }), Errc::unavailable);
    EXPECT_EQ(error_of([&] { client.force_release("job"); }), Errc::unavailable);
}

TEST(InspectionOnACluster, WorksWhileTheSlotMigrates) {
    Deployment& cluster = Deployment::shared(Topology::cluster);
    cluster.reset();
    const Client client = cluster.client();
    const Lease lease = client.mutex("job").acquire();
    cluster.begin_migration("lock:job");
    EXPECT_EQ(client.inspect("job").kind, LockKind::mutex);
    cluster.migrate_key("lock:job");
    EXPECT_EQ(names_of(client.list()), Names{"job"});
    EXPECT_TRUE(client.force_release("job"));
    cluster.finish_migration();
    EXPECT_TRUE(cluster.lock_keys().empty());
}

}  // namespace
}  // namespace redlock::test
