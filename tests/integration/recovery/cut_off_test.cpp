// A master goes on answering while those who could replace it are out of reach.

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
    Client stranded_client() const {
        ClientOptions options = events.watching(options_of("holder"));
        options.sentinel_credentials = options.credentials;
        options.connect_timeout = 3s;
        return client(options);
    }
    void set_user(const std::string& state) const {
        for (std::size_t i = 0; i < (is_sentinel() ? 3 : redis->size()); ++i) {
            const Server& server = is_sentinel() ? redis->sentinel(i) : redis->server(i);
            if (&server == &master) continue;
            server.command({"ACL", "SETUSER", "holder", state, ">secret", "~*", "&*", "+@all"});
            server.command({"CLIENT", "KILL", "USER", "holder"});
        }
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
    const Watch watch = stranded_client().watch("{stage}a", [&](const LockInfo& lock) {
        if (!lock.holders.empty()) saw_holder = true;
        out_of_touch = lock.out_of_touch;
    });
    ASSERT_TRUE(eventually([&] { return saw_holder.load(); }));
    set_user("off");
    redis->replica(key).freeze();
    EXPECT_TRUE(eventually([&] { return out_of_touch.load(); }, 2 * patience));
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
    {
        // Another client finds the master with a second replica, which is then on the other side.
        const Server second{{{"replicaof 127.0.0.1 " + std::to_string(master.port()),
                              "masteruser admin", "masterauth admin"}}};
        wait_for("the second replica",
                 [&] { return contains(master.info("slave1"), "state=online"); });
        take(new_rival().mutex("{stage}earlier"));
    }
    wait_for("it to be gone", [&] { return master.info("connected_slaves") == "1"; });
    const Client stranded = stranded_client();
    take(stranded.mutex("{stage}a"));
    set_user("off");
    EXPECT_TRUE(eventually([&] {
        return fails_with(Errc::unavailable, "replaced",
                          [&] { is_free(stranded.mutex("{stage}a")); });
    }));
}

INSTANTIATE_TEST_SUITE_P(, CutOffWithInfo,
                         testing::Values(Setting{Topology::sentinel}, Setting{Topology::cluster}),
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
