// A master goes on answering while those who could replace it are out of reach.

#include <thread>

#include "stage.hpp"

namespace redlock::test {
namespace {

/// Clients reach all servers through the same proxies. So one is cut off by having its user
/// turned off, on the sentinels or on the Cluster's other nodes.
class CutOff : public Stage {
protected:
    void SetUp() override {
        if (Server::is_6_0() && is_sentinel()) GTEST_SKIP() << "these sentinels have no users";
        set_user("on");
    }

    bool is_sentinel() const { return redis->topology() == Topology::sentinel; }
    Client stranded_client(std::chrono::milliseconds grace = ClientOptions{}.grace,
                           int min_replicas = 0) const {
        ClientOptions options = events.watching(options_of("holder"));
        options.grace = grace;
        options.min_replicas = min_replicas;
        options.sentinel_credentials = options.credentials;
        options.connect_timeout = 3s;
        return client(options);
    }
    void set_user(const std::string& state) const { set_user(state, master); }
    void set_user(const std::string& state, const Server& except) const {
        for (std::size_t i = 0; i < (is_sentinel() ? 3 : redis->size()); ++i) {
            const Server& server = is_sentinel() ? redis->sentinel(i) : redis->server(i);
            if (&server == &except) continue;
            server.command({"ACL", "SETUSER", "holder", state, ">secret", "~*", "&*", "+@all"});
            server.command({"CLIENT", "KILL", "USER", "holder"});
        }
    }
    /// Gives the master a second replica for the time of `meanwhile`.
    void with_second_replica(const std::function<void()>& meanwhile) const {
        {
            const Server second{{{"replicaof 127.0.0.1 " + std::to_string(master.port()),
                                  "masteruser admin", "masterauth admin"}}};
            wait_for("the second replica",
                     [&] { return contains(master.info("slave1"), "state=online"); });
            meanwhile();
        }
        wait_for("it to be gone", [&] { return master.info("connected_slaves") == "1"; });
    }
    bool has_recorded(const std::string& field) const {
        const auto records = master.keys("*}life");
        return !records.empty() && contains(master.command({"GET", records[0]}).text, field);
    }
    static bool comes_to_distrust_its_master(const Client& client) {
        return eventually([&] {
            return fails_with(Errc::unavailable, "replaced",
                              [&] { is_free(client.mutex("{stage}a")); });
        });
    }
    /// Takes and renews locks for longer than a master's word counts unconfirmed.
    static void expect_locks_to_go_on(const Client& client) {
        const Lease lease = take(client.mutex("{stage}a", renewed(6s)));
        for (int twice = 0; twice < 2; ++twice) EXPECT_TRUE(is_renewed(lease.view()));
        EXPECT_TRUE(take(client.mutex("{stage}b")).held());
    }

    Server& master = *redis->owners(key).at(0);
};

TEST_P(CutOff, AHolderBesideItsMasterIsToldBeforeAnotherIsGranted) {
    const Client stranded = stranded_client();
    take(stranded.mutex("{stage}earlier"));
    redis->await_replication(key);
    redis->isolate(redis->index_of(master));
    const auto holds = hold_each_kind(stranded);
    set_user("off");
    redis->failover(key);
    // The rival is on the other side.
    redis->proxy(redis->index_of(master)).refuse();

    const Client rival = new_rival();
    const Lease first = take(rival.mutex("{stage}held.mutex"));
    for (const Hold& hold : holds) EXPECT_FALSE(hold.held());
    EXPECT_GT(first.token(), holds.front().token());
    EXPECT_TRUE(mentions(events.await(EventType::lost, "{stage}held.mutex").message, "replaced"));
    EXPECT_NE(error_of([&] { is_free(stranded.mutex("{stage}new")); }), Errc{});
    EXPECT_EQ(master.info("role"), "master");
}

TEST_P(CutOff, AWatchBesideItsMasterSaysThatItIsOutOfTouch) {
    const Lease lease = take(new_rival().mutex("{stage}a", renewed(6s)));
    std::atomic<bool> saw_holder{false};
    std::atomic<bool> out_of_touch{false};
    // What `min_replicas` promises of a client's own holds says nothing of what it reads.
    const Client stranded = stranded_client(5s, GetParam().least_acl ? 0 : 1);
    stranded.ping();
    const Watch watch = stranded.watch("{stage}a", [&](const LockInfo& lock) {
        if (!lock.holders.empty()) saw_holder = true;
        out_of_touch = lock.out_of_touch;
    });
    ASSERT_TRUE(eventually([&] { return saw_holder.load(); }));
    set_user("off");
    redis->replica(key).freeze();
    EXPECT_TRUE(eventually([&] { return out_of_touch.load(); }, 2 * patience));
    EXPECT_TRUE(mentions(events.await(EventType::warning, "{stage}a").message, "replaced"));
    redis->thaw();
    set_user("on");
    EXPECT_TRUE(eventually([&] { return !out_of_touch; }));
}

TEST_P(CutOff, AFrozenReplicaAloneStopsNothing) {
    take(holder.mutex("{stage}a"));
    redis->replica(key).freeze();
    expect_locks_to_go_on(holder);
}

INSTANTIATE_TEST_SUITE_P(, CutOff,
                         testing::ValuesIn(settings({Topology::sentinel, Topology::cluster})),
                         setting_name);

/// Only INFO tells what the replicas have.
using CutOffWithInfo = CutOff;

TEST_P(CutOffWithInfo, DecidersOutOfReachAloneStopNothing) {
    const Client stranded = stranded_client();
    take(stranded.mutex("{stage}a"));
    set_user("off");
    expect_locks_to_go_on(stranded);
}

TEST_P(CutOffWithInfo, ANewClientDoesNotTakeTheReplicasThatAreLeftForAll) {
    // Another client finds the master with a second replica, which is then on the other side.
    with_second_replica([&] {
        const Lease lease = take(new_rival().mutex("{stage}earlier"));
        wait_for("the count", [&] { return has_recorded("replicas=2"); });
    });
    const Client stranded = stranded_client();
    take(stranded.mutex("{stage}a"));
    set_user("off");
    EXPECT_TRUE(comes_to_distrust_its_master(stranded));
}

TEST_P(CutOffWithInfo, AReplicaThatNoClientSawCountsToo) {
    const Client stranded = stranded_client(1s);
    {
        const Lease lease = take(stranded.mutex("{stage}earlier", lasting()));
        wait_for("the count", [&] { return has_recorded("replicas=1"); });
    }
    set_user("off");
    std::this_thread::sleep_for(1s);  // Its last confirmation no longer counts.
    with_second_replica([] {});
    EXPECT_TRUE(comes_to_distrust_its_master(stranded));
}

TEST_P(CutOffWithInfo, AClientThatTakesOnlyBriefLocksCountsTheReplicasAgain) {
    const Mutex mutex = stranded_client(1s).mutex("{stage}a");
    const auto comes_to_record = [&](const std::string& count) {
        return eventually([&] {
            error_of([&] { is_free(mutex); });
            std::this_thread::sleep_for(500ms);  // So that no heartbeat finds a hold.
            return has_recorded(count);
        });
    };
    ASSERT_TRUE(comes_to_record("replicas=1"));
    with_second_replica([&] { EXPECT_TRUE(comes_to_record("replicas=2")); });
}

INSTANTIATE_TEST_SUITE_P(, CutOffWithInfo,
                         testing::Values(Setting{Topology::sentinel}, Setting{Topology::cluster}),
                         setting_name);

using CutOffAfterAMigration = CutOff;

TEST_P(CutOffAfterAMigration, AHoldDoesNotRestOnTheReplicasOfItsFormerMaster) {
    const Client stranded = stranded_client();
    Lease lease = take(stranded.mutex("{stage}a", lasting()));
    // In the time of two renewals, the client learns what each master's replica has.
    const Lease on_each_shard = take(stranded.multi_mutex({"{a}", "{b}", "{c}"}, renewed(6s)));
    ASSERT_TRUE(is_renewed(on_each_shard.view()));
    for (const std::string shard : {"{a}", "{b}", "{c}"}) {
        const Server& replica = redis->replica(shard);
        replica.command({"CONFIG", "SET", "masteruser", "nobody"});
        replica.command({"CLIENT", "KILL", "TYPE", "master"});
    }
    redis->reshard(key);
    ASSERT_TRUE(eventually(
        [&] { return error_of([&] { static_cast<void>(lease.extend(1h)); }) == Errc{}; }));
    ASSERT_TRUE(lease.held());
    set_user("off", *redis->owners(key).at(0));
    EXPECT_TRUE(mentions(events.await(EventType::lost, "{stage}a").message, "replaced"));
}

INSTANTIATE_TEST_SUITE_P(, CutOffAfterAMigration, testing::Values(Setting{Topology::cluster}),
                         setting_name);

using Lag = Stage;

TEST_P(Lag, OfTheReplicaLetsNoWriterInDuringADowngrade) {
    ClientOptions options = options_of("holder");
    options.min_replicas = 1;
    options.command_timeout = 1s;
    options.outage_timeout = patience;
    const SharedMutex table = client(options).shared_mutex("{stage}a", lasting());
    Lease writer = take(table);
    auto rival = queue_for(new_rival(), "{stage}a");

    const Server& master = *redis->owners(key).at(0);
    const auto waits = [&] {
        const auto calls = field_of(master.command({"INFO", "commandstats"}).text, "cmdstat_wait");
        return std::stoi(calls.substr(calls.find('=') + 1));
    };
    const int before = waits();
    redis->replica(key).freeze();
    auto reader =
        std::async(std::launch::async, [&] { return table.downgrade(std::move(writer)); });
    EXPECT_TRUE(eventually([&] { return waits() >= before + 3; }));
    redis->thaw();
    Lease reading = reader.get();
    EXPECT_TRUE(reading.held());
    EXPECT_EQ(rival.wait_for(0s), std::future_status::timeout);
    reading.release();
    EXPECT_GT(rival.get().token(), reading.token());
}

INSTANTIATE_TEST_SUITE_P(, Lag,
                         testing::Values(Setting{Topology::sentinel}, Setting{Topology::cluster}),
                         setting_name);

}  // namespace
}  // namespace redlock::test
