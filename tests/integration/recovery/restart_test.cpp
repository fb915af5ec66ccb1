// A master comes back without its latest keys.

#include "stage.hpp"

namespace redlock::test {
namespace {

using Restart = Stage;

TEST_P(Restart, EmptyKeepsEveryKindOfHolder) {
    auto holds = hold_each_kind(holder);
    restart_owners();
    expect_kept(holds, new_rival());
}

TEST_P(Restart, FromASnapshotKeepsEveryKindThoughANewRivalAsksFirst) {
    {
        // The snapshot has holders who will have let go, and whose process will have ended. Those
        // who share a lock come back for what is left of their leases.
        const auto earlier = hold_each_kind(new_rival(), "held", renewed(8s));
        for (const Server* owner : redis->owners(key)) owner->save();
    }
    auto holds = hold_each_kind(holder);
    leash.pull();
    restart_owners();
    const Client rival = new_rival();
    const auto asking = ask_first(rival);
    leash.let_go();
    expect_kept(holds, rival);
}

INSTANTIATE_TEST_SUITE_P(, Restart,
                         testing::ValuesIn(settings({Topology::single, Topology::quorum,
                                                     Topology::sentinel, Topology::cluster})),
                         setting_name);

/// For what needs a server that is reached at one fixed address.
using FixedRestart = Stage;

TEST_P(FixedRestart, EmptyKeepsEveryKindThoughANewRivalAsksFirstAndAnotherRestartFollows) {
    auto holds = hold_each_kind(holder);
    restart_owners();
    wait_for("the holder to be back", [&] { return !redis->lock_keys("*held.mutex").empty(); });
    leash.pull();
    restart_owners();
    const Client rival = new_rival();
    const auto asking = ask_first(rival);
    leash.let_go();
    expect_kept(holds, rival);
}

TEST_P(FixedRestart, ARepeatedReleaseFreesNoPermitOfALaterHolder) {
    const auto permit = [](const Client& user, const char* name) {
        return user.semaphore(name, 1, lasting());
    };
    {
        const Lease in_snapshot = take(permit(holder, "saved"));
        for (const Server* owner : redis->owners(key)) owner->save();
    }
    take(permit(holder, "unsaved"));
    const Client later = new_rival();
    const std::array leases{take(permit(later, "saved")), take(permit(later, "unsaved"))};

    leash.pull();
    restart_owners();
    for (const Server* owner : redis->owners(key)) {
        wait_for("the later holder", [&] { return !owner->keys("lock:unsaved").empty(); });
    }
    leash.let_go();
    take(holder.mutex("after its releases"));
    for (const char* name : {"saved", "unsaved"}) {
        EXPECT_FALSE(is_free(permit(new_rival(), name))) << name;
    }
    for (const Lease& lease : leases) EXPECT_TRUE(lease.held());
}

TEST_P(FixedRestart, ThatClosesNoConnectionIsFoundByTheHeartbeat) {
    ClientOptions options = events.watching(options_of("holder"));
    options.command_timeout = ClientOptions{}.command_timeout;
    auto holds = hold_each_kind(client(options));
    wait_for("the tokens to be published, after which only the heartbeat is sent", [&] {
        const Server& server = redis->server(0);
        return server.keys("*}held:*").size() >= server.lock_keys().size();
    });
    // The old process goes silent, and new connections reach an empty one.
    const auto rebooted = Deployment::start(
        GetParam().topology,
        {{"user holder on >secret ~* &* +@all", "user rival on >secret ~* &* +@all"}});
    for (std::size_t i = 0; i < redis->size(); ++i) {
        redis->proxy(i).retarget(rebooted->server(i).port());
    }
    redis->freeze();
    wait_for("the holder to be back", [&] { return !rebooted->lock_keys().empty(); });
    expect_kept(holds, new_rival());
}

INSTANTIATE_TEST_SUITE_P(, FixedRestart,
                         testing::ValuesIn(settings({Topology::single, Topology::quorum})),
                         setting_name);

TEST(Grace, IsAnOutageThatDoesNotCountTowardsTheOutageTimeout) {
    Server server;
    ClientOptions options = patient();
    options.outage_timeout = 1s;
    const Client client{server.url(), options};
    const Lease held = take(client.mutex("held", lasting()));
    server.restart();
    wait_for("the holder to be back", [&] { return !server.lock_keys().empty(); });

    const Mutex free = Client{server.url(), options}.mutex("free");
    EXPECT_TRUE(fails_with(Errc::unavailable, "holders take theirs back", [&] { is_free(free); }));
    EXPECT_TRUE(free.acquire().held());
}

TEST(Grace, OfAServerThatSeemsNewIsWaitedOutEvenByATry) {
    const Server server;
    EXPECT_TRUE(is_free(Client{server.url(), patient()}.mutex("a", fixed(300ms))));
}

TEST(Grace, DoesNotFollowAFlushOfKeysOrScripts) {
    for (const bool with_info : {true, false}) {
        const Server server{{{with_info ? "" : "user default on nopass ~* &* +@all -info"}}};
        ClientOptions options = patient();
        options.grace = 10min;
        const Client client{server.url(), options};
        const Lease lease = take(client.mutex("held", lasting()));
        server.command({"SCRIPT", "FLUSH"});
        server.command({"FLUSHALL"});
        EXPECT_TRUE(eventually([&] { return !lease.held(); }));
        EXPECT_TRUE(is_free(client.mutex("held")));
    }
}

TEST(Grace, OfZeroTurnsRecoveryOff) {
    Server server;
    ClientOptions options = patient();
    options.grace = 0s;
    const Client client{server.url(), options};
    const Lease lease = take(client.mutex("a", lasting()));
    server.restart();
    EXPECT_TRUE(eventually([&] { return !lease.held(); }));
    EXPECT_TRUE(is_free(client.mutex("a")));
}

TEST(Grace, MustGiveHoldersTime) {
    ClientOptions options;
    options.grace = 200ms;
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "grace", [&] { Client{"localhost", options}; }));
}

TEST(Reclaim, KeepsAFixedLeaseAndALockWhoseRenewalsTheSnapshotLacks) {
    Server server;
    const Client client{server.url(), patient()};
    const Lease limited = take(client.mutex("fixed", fixed(10min)));
    const Lease renewing = take(client.mutex("renewed", renewed(6s)));
    // The snapshot's counter is above both tokens, and one key is as if it had expired.
    take(client.mutex("later"));
    server.command({"RENAME", "lock:renewed", "aside"});
    server.save();
    server.command({"RENAME", "aside", "lock:renewed"});
    ASSERT_TRUE(is_renewed(renewing.view()));
    const auto deadline = limited.valid_until();

    server.restart();
    take(client.mutex("free"));
    EXPECT_EQ(server.lock_keys(), (Command{"lock:fixed", "lock:renewed"}));
    EXPECT_TRUE(renewing.held());
    EXPECT_LT(limited.valid_until(), deadline + 1s);
}

TEST(Reclaim, LeavesAnotherLibrarysLockAlone) {
    Server server;
    const Leash leash;
    const Client client{server.url(), leash.on(patient())};
    take(client.mutex("earlier"));
    server.save();
    const Lease lease = take(client.mutex("a", lasting()));
    leash.pull();
    server.restart();
    server.command({"SET", "lock:a", "theirs"});
    leash.let_go();
    EXPECT_TRUE(eventually([&] { return !lease.held(); }));
    EXPECT_EQ(server.command({"GET", "lock:a"}).text, "theirs");
}

TEST(Reclaim, FailsIfTheNameWasGrantedInBetween) {
    Server server;
    const Leash leash;
    const Lease lease = take(Client{server.url(), leash.on(patient())}.mutex("a", lasting()));
    leash.pull();
    server.restart();
    take(Client{server.url(), patient()}.mutex("a"));
    leash.let_go();
    EXPECT_TRUE(eventually([&] { return !lease.held(); }));
}

TEST(Reclaim, DoesNotUndoAForcedReleaseWithinTheGrace) {
    Server server;
    const Client client{server.url(), patient()};
    const Lease lease = take(client.mutex("a", lasting()));
    server.restart();
    wait_for("the holder to be back", [&] { return !server.lock_keys().empty(); });
    EXPECT_TRUE(Client(server.url(), patient()).force_release("a"));
    EXPECT_TRUE(eventually([&] { return !lease.held(); }));
}

}  // namespace
}  // namespace redlock::test
