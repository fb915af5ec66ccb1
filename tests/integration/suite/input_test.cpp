// Names, options and URLs, good and bad, and servers that are not what their URL says.

#include "integration/suite/fixtures.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

testing::AssertionResult is_refused(const std::string& cause, const std::function<void()>& call) {
    return fails_with(Errc::invalid_argument, cause, call);
}

/// The error of an acquire that would otherwise wait for long. It never shows the password.
testing::AssertionResult fails_at_once(const std::string& url, Errc code, const std::string& text) {
    const auto end = Clock::now() + promptly;
    const Client client{url, patient()};
    const auto acquire = [&] { Hold{client.mutex("job").try_acquire_for(patience)}; };
    if (fails_with(code, "hunter2", acquire)) return testing::AssertionFailure() << "a password";
    if (Clock::now() > end) return testing::AssertionFailure() << "it waited";
    auto result = fails_with(code, text, acquire);
    return result ? fails_with(code, text, [&] { client.ping(); }) : result;
}

TEST_F(OneServer, BadNamesAreRefusedForEveryKind) {
    for (const auto kind : kinds()) {
        SCOPED_TRACE(to_string(kind));
        EXPECT_TRUE(is_refused("1024", [&] { AnyLock(client, kind, std::string(1025, 'x')); }));
        EXPECT_TRUE(is_refused("~redlock~", [&] { AnyLock(client, kind, "a~redlock~b"); }));
        if (kind == Kind::multi) continue;
        EXPECT_TRUE(is_refused("empty", [&] { AnyLock(client, kind, ""); }));
    }
    EXPECT_TRUE(is_refused("empty", [&] { static_cast<void>(client.multi_mutex({"a", ""})); }));
    EXPECT_TRUE(client.mutex(name + std::string(1024 - name.size(), 'x')).try_acquire().held());
}

TEST_F(OneServer, BadLockOptionsAreRefusedForEveryKind) {
    LockOptions fair_polling;
    fair_polling.fair = true;
    fair_polling.wait = Wait::retry;
    LockOptions no_pause;
    no_pause.wait = Wait::retry;
    no_pause.retry_delay = -1ms;
    for (const auto kind : kinds()) {
        SCOPED_TRACE(to_string(kind));
        for (const auto lease :
             {0ms, -1ms, 2ms, 9ms, 31 * 24h + 0ms, std::chrono::milliseconds::max()}) {
            EXPECT_TRUE(is_refused("lease", [&] { mine(kind, renewed(lease)); }));
        }
        EXPECT_TRUE(is_refused("fair", [&] { mine(kind, fair_polling); }));
        EXPECT_TRUE(is_refused("retry_delay", [&] { mine(kind, no_pause); }));
        EXPECT_TRUE(mine(kind, renewed(30 * 24h)).take());
    }
}

TEST_F(OneServer, AnExtensionOutOfRangeIsRefused) {
    const auto lease = client.mutex(name).acquire();
    EXPECT_TRUE(
        is_refused("30 days", [&] { static_cast<void>(lease.extend(std::chrono::hours::max())); }));
    EXPECT_TRUE(is_refused("extension", [&] { static_cast<void>(lease.extend(-1s)); }));
    EXPECT_TRUE(lease);
}

TEST(ClientOptions, BadOnesAreRefusedByName) {
    using Change = void (*)(ClientOptions&);
    const std::vector<std::pair<const char*, Change>> changes{
        {"connect_timeout", [](ClientOptions& options) { options.connect_timeout = 0ms; }},
        {"command_timeout", [](ClientOptions& options) { options.command_timeout = -1ms; }},
        {"outage_timeout", [](ClientOptions& options) { options.outage_timeout = -1ms; }},
        {"restart_guard", [](ClientOptions& options) { options.restart_guard = -1ms; }},
        {"min_replicas", [](ClientOptions& options) { options.min_replicas = -1; }},
        {"key_prefix", [](ClientOptions& options) { options.key_prefix = "~redlock~"; }},
    };
    const Port closed;
    for (const auto& [field, change] : changes) {
        ClientOptions options;
        change(options);
        EXPECT_TRUE(is_refused(field, [&] { Client(closed.address(), options); }));
    }
}

TEST(Url, AMalformedOneIsRefusedWithItsCauseAndWithoutItsPassword) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"", "empty"},
        {"   ", "empty"},
        {"http://:hunter2@127.0.0.1", "scheme"},
        {"redis://", "host"},
        {"redis://:hunter2@", "host"},
        {"redis://:hunter2@:1", "host"},
        {"redis://:hunter2@127.0.0.1:0", "port"},
        {"redis://:hunter2@127.0.0.1:65536", "port"},
        {"redis://:hunter2@127.0.0.1:1x", "port"},
        {"redis://:hunter2@127.0.0.1:99999999999999999999", "port"},
        {"redis://user:hunter2", "port"},
        {"redis://:hunter2@[::1", "]"},
        {"redis://:hunter2@127.0.0.1:1/x", "database"},
        {"redis://:hunter2@127.0.0.1:1/-1", "database"},
        {"redis://:hunter2%zz@127.0.0.1:1", "%"},
        {"redis://:hunter2%4@127.0.0.1:1", "%"},
        {"redis://:hunter2@127.0.0.1:1?colour=red", "setting"},
        {"redis://:hunter2@127.0.0.1:1,127.0.0.1:2", "quorum"},
        {"unix://", "path"},
        {"unix:///" + std::string(200, 'x'), "path"},
        {"redis+sentinel://:hunter2@127.0.0.1:1", "master"},
    };
    for (const auto& each : cases) {
        const auto construct = [&] { Client{each.first}; };
        EXPECT_TRUE(is_refused(each.second, construct)) << each.first;
        EXPECT_FALSE(is_refused("hunter2", construct)) << each.first;
    }
}

TEST(Url, AQuorumNeedsDistinctSingleServers) {
    const auto quorum_of = [](const std::vector<std::string>& urls) {
        return [urls] { static_cast<void>(Client::quorum(urls)); };
    };
    EXPECT_TRUE(is_refused("quorum", quorum_of({})));
    EXPECT_TRUE(is_refused("127.0.0.1:1",
                           quorum_of({"127.0.0.1:1", "127.0.0.1:2", "redis://127.0.0.1:1/3"})));
    EXPECT_TRUE(is_refused(
        "quorum", quorum_of({"127.0.0.1:1", "127.0.0.1:2", "redis+cluster://127.0.0.1:3"})));
}

TEST(Url, EveryFormReachesItsServerAndDatabase) {
    const Server server{{{"user a@b on >p@:/%?#w ~* &* +@all"}}};
    const auto address = server.address();
    const auto port = std::to_string(server.port());
    const std::string login = "a%40b:p%40%3a%2F%25%3F%23w@";
    const std::vector<std::pair<std::string, std::string>> cases{
        {address, "0"},
        {"localhost:" + port, "0"},
        {"redis://" + address, "0"},
        {"  REDIS://LocalHost:" + port + "/ \n", "0"},
        {"redis://" + address + "/3", "3"},
        {"redis://" + address + "/3/", "3"},
        {"redis://" + address + "?db=4", "4"},
        {"redis://" + login + address + "/5", "5"},
        {"redis://[::ffff:127.0.0.1]:" + port + "/6", "6"},
        {"unix://" + server.socket_path(), "0"},
        {"unix://" + login + server.socket_path() + "?db=7", "7"},
    };
    for (const auto& [url, database] : cases) {
        const auto lease = Client{url, patient()}.mutex("job").try_acquire();
        auto admin = server.admin();
        admin.command({"SELECT", database});
        EXPECT_EQ(admin.command({"EXISTS", "lock:job"}).integer, 1) << url;
    }
}

TEST(Login, ComesFromTheUrlOrElseFromTheOptions) {
    const Server server{{{"requirepass secret"}}};
    auto options = patient();
    options.credentials.password = "secret";
    EXPECT_NO_THROW(Client(server.url(), options).ping());
    options.credentials.password = "wrong";
    EXPECT_NO_THROW(Client("redis://:secret@" + server.address(), options).ping());
}

TEST(Login, ARefusedOneFailsAtOnceAndLeavesNoKey) {
    const Server server{{{"requirepass secret", "user idle on >hunter2 ~* +@connection"}}};
    for (const std::string login : {"", ":hunter2@", "nobody:hunter2@"}) {
        EXPECT_TRUE(
            fails_at_once("redis://" + login + server.address(), Errc::auth, server.address()))
            << login;
    }
    const Client idle{"redis://idle:hunter2@" + server.address(), patient()};
    EXPECT_TRUE(fails_with(Errc::auth, [&] { Hold{idle.mutex("job").acquire()}; }));
    EXPECT_EQ(server.keys(), std::vector<std::string>{});
}

TEST(WrongServer, AReplicaOrAMissingDatabaseFailsAtOnce) {
    const Server master;
    const Server replica{{{"replicaof 127.0.0.1 " + std::to_string(master.port())}}};
    EXPECT_TRUE(fails_at_once(replica.url(), Errc::misconfigured, "replica"));
    EXPECT_TRUE(fails_at_once(master.url() + "/99", Errc::invalid_argument, "database"));
    EXPECT_EQ(master.keys(), std::vector<std::string>{});
}

TEST_F(OneServer, APortThatIsNotRedisFailsAtOnceAndASilentOneInTime) {
    Proxy impostor{servers.server(0).port()};
    impostor.filter(Flow::replies, [](std::string& chunk) {
        chunk = "HTTP/1.1 400 Bad Request\r\n\r\n";
        return true;
    });
    EXPECT_TRUE(fails_at_once(impostor.url(), Errc::protocol, impostor.address()));

    impostor.hold(Flow::both);
    EXPECT_TRUE(fails_with(Errc::unavailable, impostor.address(),
                           [&] { Client(impostor.url(), hasty()).ping(); }));
    EXPECT_EQ(servers.lock_keys("lock:job"), std::vector<std::string>{});
}

TEST_F(OneServer, MakingAClientOrALockDoesNoInputOrOutput) {
    const Proxy proxy{servers.server(0).port()};
    {
        const Client unused{proxy.url(), patient()};
        for (const auto kind : kinds()) AnyLock(unused, kind, name);
    }
    Client{proxy.url(), patient()}.ping();
    EXPECT_EQ(proxy.accepted(), 1U);
}

TEST(Messages, ShowNeitherThePasswordNorTheOwnerId) {
    Server server{{{"requirepass hunter2"}}};
    const Events events;
    const Client client{"redis://:hunter2@" + server.address(), events.watching(hasty())};
    auto lease = client.mutex("job").try_acquire_for(promptly);
    const auto owner = server.command({"GET", "lock:job"}).text;
    const auto id = owner.substr(owner.find(' ') + 1, owner.find(':') - owner.find(' ') - 1);
    ASSERT_GE(id.size(), 16U);

    server.kill();
    const auto extend = [&] { static_cast<void>(lease.extend(60s)); };
    EXPECT_TRUE(fails_with(Errc::unavailable, server.address(), extend));
    for (const auto& secret : {id, std::string{"hunter2"}}) {
        EXPECT_FALSE(fails_with(Errc::unavailable, secret, extend));
    }
    lease.release();
    events.await(EventType::released, "job");
    std::string told;
    for (const auto* name : {"", "job"}) {
        for (const auto& event : events.about(name)) told += event.server + event.message;
    }
    EXPECT_FALSE(mentions(told, "hunter2"));
    EXPECT_FALSE(mentions(told, id));
}

}  // namespace
}  // namespace redlock::test
