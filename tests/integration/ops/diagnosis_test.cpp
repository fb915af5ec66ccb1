#include <filesystem>
#include <optional>
#include <set>

#include "support/command_log.hpp"
#include "support/eventually.hpp"
#include "support/expectations.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

/// A line for each finding, such as "warning clock: <message> -> <mend>".
std::string diagnosis(const Client& client) {
    std::string text;
    for (const Finding& finding : client.diagnose()) {
        const bool ok = finding.severity == Severity::ok;
        EXPECT_EQ(finding.mend.empty(), ok) << finding.message;
        text += ok ? "ok " : (finding.severity == Severity::warning ? "warning " : "error ");
        text += finding.check + ": " + finding.message + " -> " + finding.mend + "\n";
    }
    return text;
}

class Diagnosis : public testing::TestWithParam<Topology> {};

TEST_P(Diagnosis, ASoundDeploymentHasNoErrorAndIsLeftAsItWas) {
    Deployment& deployment = Deployment::shared(GetParam());
    deployment.reset();
    EXPECT_NO_THROW(deployment.client(patient()).ping());
    const std::string text = diagnosis(deployment.client());
    EXPECT_FALSE(mentions(text, "error "));
    for (const char* check : {"ok reach", "round trip", "rights", "ok commands", "eviction",
                              "persistence", "replicas", "clock"}) {
        EXPECT_TRUE(mentions(text, check));
    }
    EXPECT_EQ(contains(text, "ok independence"), GetParam() == Topology::quorum) << text;
    const auto lines = split(text, '\n');
    const auto reached = std::count_if(lines.begin(), lines.end(),
                                       [](const auto& line) { return contains(line, "ok reach"); });
    EXPECT_EQ(static_cast<std::size_t>(reached), deployment.masters().size());
    EXPECT_TRUE(deployment.lock_keys().empty());
}

REDLOCK_INSTANTIATE(Diagnosis, testing::ValuesIn(topologies()));

TEST(Doctor, FindsAServerThatIsDownOrRefusesTheLogin) {
    Server server{{{"requirepass secret"}}};
    EXPECT_TRUE(mentions(diagnosis(Client{server.url()}), "error rights"));
    server.kill();
    EXPECT_TRUE(mentions(diagnosis(Client{server.url()}), "error reach"));
}

TEST(Doctor, FindsASlowLink) {
    const Server server;
    Proxy proxy{server.port()};
    proxy.delay(Flow::replies, 120ms);
    ClientOptions options;
    options.connect_timeout = options.command_timeout = 10s;
    EXPECT_TRUE(mentions(diagnosis(Client{proxy.url(), options}), "warning round trip"));
}

TEST(Doctor, NamesTheRightsThatAreMissing) {
    const Server server;
    const auto with = [&](Command rules) {
        rules.insert(rules.begin(), {"ACL", "SETUSER", "u", "reset", "on", ">p", "+@all"});
        server.command(rules);
        return diagnosis(Client{"redis://u:p@" + server.address()});
    };
    EXPECT_TRUE(mentions(with({"~*", "&*", "-pubsub"}), "<user> +pubsub|numsub"));
    EXPECT_TRUE(mentions(with({"~lock:*", "allchannels"}), "ok rights"));
    EXPECT_TRUE(mentions(with({"~lock:*", "allchannels", "-subscribe"}), "has no channels"));
    EXPECT_TRUE(mentions(with({"~lock:*", "allchannels", "-publish"}), "has no channels"));
    EXPECT_TRUE(mentions(with({"~lock:*", "allchannels", "-type", "-hgetall", "-scan"}),
                         "warning rights: the user lacks commands that inspection needs -> "
                         "ACL SETUSER <user> +hgetall +type +scan\n"));
    EXPECT_TRUE(mentions(with({"~lock:*", "-xadd", "-zadd"}), "+zadd +xadd"));
    EXPECT_EQ(contains(with({"~lock:*", "resetchannels", "-publish"}), "&lock:*"),
              !Server::is_6_0());
    EXPECT_TRUE(mentions(with({"~other:*"}), "locks need -> ACL SETUSER <user> ~lock:*\n"));
    EXPECT_TRUE(mentions(with({"~lock:*", "-eval"}), "locks need -> ACL SETUSER <user> +eval\n"));
    EXPECT_TRUE(mentions(with({"~lock:*", "-info"}), "warning eviction: unchecked"));
}

TEST(PingAndDoctor, NameEachCommandOfTheLeastAclThatLocksLack) {
    const Server server;
    const Command least = manual_command("ACL SETUSER locks on");
    const std::string url = "redis://locks:secret@" + server.address();
    // The command is not for locks, or not for scripts.
    const std::set<std::string> others{"evalsha", "hello",  "hgetall", "hlen",
                                       "scan",    "strlen", "type"};
    std::size_t tried = 0;
    for (const std::string& rule : least) {
        const std::string name = rule.substr(1);
        if (rule[0] != '+' || others.count(name) != 0) continue;
        server.command(least);
        server.command({"ACL", "SETUSER", "locks", '-' + name});
        const Client client{url, patient()};
        EXPECT_TRUE(fails_with(Errc::auth, name, [&] { client.ping(); }));
        EXPECT_TRUE(mentions(diagnosis(client), "locks need -> ACL SETUSER <user> " + rule + '\n'));
        EXPECT_TRUE(server.keys().empty()) << name;
        ++tried;
    }
    EXPECT_GT(tried, 20U);
}

TEST(PingAndDoctor, AgreeWithALockWhereEvalshaIsDenied) {
    const Server server{{{"user u on >p ~* &* +@all -evalsha"}}};
    const auto client = [&] { return Client{"redis://u:p@" + server.address(), patient()}; };
    const Errc locking = error_of([mutex = client().mutex("job")] {
        for (int round = 0; round < 2; ++round) static_cast<void>(mutex.acquire());
    });
    EXPECT_EQ(error_of([&] { client().ping(); }), locking);
    EXPECT_EQ(contains(diagnosis(client()), "+evalsha"), locking != Errc{});
}

TEST(PingAndDoctor, NameADisabledCommand) {
    for (const std::string name : {"xadd", "eval"}) {
        const Server server{{{"rename-command " + name + " \"\""}}};
        const Client client{server.url(), patient()};
        const std::string message = thrown_by([&] { client.ping(); }).what();
        EXPECT_TRUE(contains(message, name) || contains(message, "EVAL")) << message;
        EXPECT_TRUE(mentions(diagnosis(client), "error commands: locks need \"" + name));
    }
}

TEST(PingAndDoctor, OnlyTheDoctorSpeaksOfDisabledPubSub) {
    for (const std::string name : {"SUBSCRIBE", "PUBLISH"}) {
        const Server server{{{"rename-command " + name + " \"\""}}};
        const Client client{server.url(), patient()};
        EXPECT_NO_THROW(client.ping());
        EXPECT_TRUE(mentions(diagnosis(client),
                             "warning commands: waiters poll and wake late, as " + name));
        EXPECT_TRUE(eventually([&] { return server.info("pubsub_channels") == "0"; }));
    }
}

TEST(PingAndDoctor, RefuseARedisOlderThan6ButNotAServerThatOnlyClaimsToBe) {
    for (const bool has_hello : {false, true}) {
        const Server server{{{has_hello ? "" : "rename-command HELLO \"\""}}};
        Proxy proxy{server.port()};
        proxy.filter(Flow::replies, [](std::string& chunk) {
            const std::string field = "redis_version:";
            const std::size_t found = chunk.find(field);
            if (found != std::string::npos) chunk.at(found + field.size()) = '5';
            return true;
        });
        const Client client{proxy.url(), patient()};
        EXPECT_EQ(contains(diagnosis(client), "error commands: it is Redis 5."), !has_hello);
        if (has_hello) {
            EXPECT_NO_THROW(client.ping());
        } else {
            EXPECT_TRUE(fails_with(Errc::misconfigured, "6.0 or later", [&] { client.ping(); }));
        }
    }
}

TEST(Ping, FailsWhereNoLockIsGranted) {
    if (Server::major_version() < 7) GTEST_SKIP() << "scripts ignore min-replicas-to-write here";
    const Server server;
    const auto ping = [&](const ClientOptions& options = patient()) {
        Client{server.url(), options}.ping();
    };
    server.command({"CONFIG", "SET", "maxmemory", "1"});
    EXPECT_TRUE(fails_with(Errc::server, "out of memory", ping));
    server.command({"CONFIG", "SET", "maxmemory", "0"});
    server.command({"CONFIG", "SET", "min-replicas-to-write", "1"});
    EXPECT_TRUE(fails_with(Errc::unavailable, "NOREPLICAS", ping));
    server.command({"CONFIG", "SET", "min-replicas-to-write", "0"});
    ClientOptions replicated;
    replicated.connect_timeout = patience;
    replicated.command_timeout = 3s;  // WAIT takes half of it.
    replicated.min_replicas = 1;
    EXPECT_TRUE(fails_with(Errc::unavailable, "min_replicas", [&] { ping(replicated); }));
    EXPECT_NO_THROW(ping());
}

TEST(Ping, FailsWhileTheRestartGuardBarsAMajority) {
    const Server first;
    const Server second;
    Server third;
    ClientOptions options = patient();
    options.restart_guard = 1h;
    const Client client = Client::quorum({first.url(), second.url(), third.url()}, options);
    EXPECT_NO_THROW(client.ping());
    third.kill();
    EXPECT_TRUE(fails_with(Errc::unavailable, "restart_guard", [&] { client.ping(); }));
}

TEST(Ping, GivesEveryScriptAKey) {
    const Server server;
    CommandLog log{server};
    Client{server.url(), patient()}.ping();
    std::size_t scripts = 0;
    for (const std::string& command : log.take()) {
        if (!contains(command, "\"EVAL")) continue;
        EXPECT_TRUE(mentions(command, "\"1\" \"lock:~redlock~"));
        ++scripts;
    }
    EXPECT_GT(scripts, 0U);
}

TEST(PingAndDoctor, TryEachMasterOfAClusterWhateverThePrefix) {
    if (Server::major_version() < 7) GTEST_SKIP() << "scripts ignore min-replicas-to-write here";
    Deployment& cluster = Deployment::shared(Topology::cluster);
    cluster.reset();
    ClientOptions tagged = patient();
    tagged.key_prefix = "{shop}:";
    EXPECT_NO_THROW(cluster.client(tagged).ping());
    const std::string text = diagnosis(cluster.client(tagged));
    EXPECT_FALSE(contains(text, "error ") || contains(text, "warning commands")) << text;

    const Client client = cluster.client(patient());
    for (const auto* master : cluster.masters()) {
        master->command({"CONFIG", "SET", "min-replicas-to-write", "9"});
        EXPECT_TRUE(fails_with(Errc::unavailable, master->address(), [&] { client.ping(); }));
        EXPECT_TRUE(mentions(diagnosis(client), "NOREPLICAS"));
        master->command({"CONFIG", "SET", "min-replicas-to-write", "0"});
    }
}

TEST(Doctor, FindsEvictionAndAFullServer) {
    const Server server;
    const Client client{server.url()};
    EXPECT_TRUE(mentions(diagnosis(client), "ok eviction"));
    server.command({"CONFIG", "SET", "maxmemory-policy", "volatile-lru"});
    EXPECT_TRUE(mentions(diagnosis(client), "warning eviction"));
    server.command({"CONFIG", "SET", "maxmemory", "1gb"});
    EXPECT_TRUE(mentions(diagnosis(client), "warning eviction"));
    server.command({"SET", "cache", std::string(30 << 20, 'x')});
    const auto limit = std::stoll(server.info("used_memory")) + (2 << 20);
    server.command({"CONFIG", "SET", "maxmemory", std::to_string(limit)});
    EXPECT_TRUE(mentions(diagnosis(client), "error eviction: it is nearly full"));
    EXPECT_TRUE(
        mentions(diagnosis(Client{server.url() + "?allow_eviction=true"}), "warning eviction"));
    server.command({"CONFIG", "SET", "maxmemory-policy", "noeviction"});
    server.command({"CONFIG", "SET", "maxmemory", "1"});
    EXPECT_TRUE(mentions(diagnosis(client), "out of memory"));
}

TEST(Doctor, FindsAServerThatRefusesWrites) {
    if (Server::major_version() < 7) GTEST_SKIP() << "scripts ignore min-replicas-to-write here";
    const Server server;
    const Client client{server.url()};
    server.command({"CONFIG", "SET", "min-replicas-to-write", "1"});
    EXPECT_TRUE(mentions(diagnosis(client), "error replicas: too few are in step (NOREPLICAS)"));
    server.command({"CONFIG", "SET", "min-replicas-to-write", "0"});
    EXPECT_FALSE(mentions(diagnosis(client), "error "));
    const Port closed;
    server.command({"REPLICAOF", "127.0.0.1", std::to_string(closed.number())});
    const std::string demoted = diagnosis(client);
    EXPECT_TRUE(mentions(demoted, "error replicas"));
    EXPECT_TRUE(mentions(demoted, "REPLICAOF NO ONE"));
}

TEST(Doctor, FindsAServerThatCannotSave) {
    const Server server{{{"save 3600 1", "stop-writes-on-bgsave-error yes"}}};
    // A snapshot cannot be renamed onto a directory.
    std::filesystem::create_directory(
        std::filesystem::path{server.socket_path()}.replace_filename("dump.rdb"));
    server.command({"BGSAVE"});
    ASSERT_TRUE(eventually([&] { return server.info("rdb_last_bgsave_status") == "err"; }));
    EXPECT_TRUE(mentions(diagnosis(Client{server.url()}), "error persistence: it cannot save"));
}

TEST(Doctor, AsksWhetherASilentPortSpeaksTlsOnlyIfTheUrlDoes) {
    Server server;
    server.freeze();
    ClientOptions options;
    options.connect_timeout = 100ms;
    EXPECT_TRUE(mentions(diagnosis(Client{server.url(), options}), "is running there ->"));
    std::optional<Client> client;
    try {
        client.emplace("rediss://" + server.address(), options);
    } catch (const Error& error) {
        ASSERT_TRUE(mentions(error.what(), "built without OpenSSL"));
        GTEST_SKIP() << error.what();
    }
    // Loading the system's authorities may outlast the timeout, and is then named instead.
    EXPECT_TRUE(
        eventually([&] { return contains(diagnosis(*client), "that the port speaks TLS"); }));
}

TEST(Doctor, WantsEveryWriteOnDiskUnlessAGraceOrAGuardedQuorumCoversRestarts) {
    const Server server{{{"appendonly yes"}}};
    EXPECT_TRUE(mentions(diagnosis(Client{server.url()}), "ok persistence: holders have 5000 ms"));
    const Client graceless{server.url() + "?grace=0"};
    EXPECT_TRUE(mentions(diagnosis(graceless), "warning persistence"));
    server.command({"CONFIG", "SET", "appendfsync", "always"});
    EXPECT_TRUE(mentions(diagnosis(graceless), "ok persistence: it syncs every write"));
    server.command({"CONFIG", "SET", "no-appendfsync-on-rewrite", "yes"});
    EXPECT_TRUE(mentions(diagnosis(graceless), "-> set no-appendfsync-on-rewrite no"));
    EXPECT_FALSE(mentions(diagnosis(Client{server.url()}), "forgets no lock"));

    Deployment& quorum = Deployment::shared(Topology::quorum);
    ClientOptions options;
    options.grace = {};
    EXPECT_FALSE(mentions(diagnosis(quorum.client(options)), "warning persistence"));
    options.restart_guard = {};
    EXPECT_TRUE(mentions(diagnosis(quorum.client(options)), "warning persistence"));
}

TEST(Doctor, ComparesReplicasWithMinReplicas) {
    Deployment& sentinel = Deployment::shared(Topology::sentinel);
    sentinel.reset();
    ClientOptions options;
    for (const char* expected :
         {"ok replicas", "so no grant counts while one is away", "error replicas"}) {
        EXPECT_TRUE(mentions(diagnosis(sentinel.client(options)), expected));
        ++options.min_replicas;
    }
}

TEST(Doctor, FindsOneSentinelThatIsTooSlowForADefaultLease) {
    DeploymentOptions options;
    options.failure_timeout = 15s;
    const auto redis = Deployment::start(Topology::sentinel, options);
    const Client client = redis->client(patient());
    EXPECT_TRUE(mentions(diagnosis(client), "ok failover"));
    redis->sentinel(2).command({"SENTINEL", "SET", "main", "down-after-milliseconds", "30000"});
    redis->sentinel(0).kill();
    EXPECT_TRUE(mentions(
        diagnosis(client),
        "warning failover: with a down-after-milliseconds of 30000, it takes about "
        "33000 ms, and a default lease survives 20000 ms -> set down-after-milliseconds to "
        "5000 on every sentinel, or use leases over 50000 ms"));
    if (Server::is_6_0()) return;
    for (const std::size_t index : {1U, 2U}) {
        redis->sentinel(index).command(
            {"ACL", "SETUSER", "default", "-sentinel", "+sentinel|get-master-addr-by-name"});
    }
    EXPECT_TRUE(mentions(diagnosis(client), "warning failover: unchecked"));
}

TEST(Doctor, FindsAClusterThatIsTooSlowForADefaultLease) {
    Deployment& cluster = Deployment::shared(Topology::cluster);
    cluster.reset();
    const Client client = cluster.client(patient());
    cluster.command_on_masters({"CONFIG", "SET", "cluster-node-timeout", "11000"});
    EXPECT_TRUE(mentions(diagnosis(client), "ok failover"));
    cluster.command_on_masters({"CONFIG", "SET", "cluster-node-timeout", "60000"});
    EXPECT_TRUE(
        mentions(diagnosis(client), "warning failover: with a cluster-node-timeout of 60000"));
}

TEST(Doctor, FindsASkewedClock) {
    ServerOptions options;
    options.settable_clock = true;
    Server server{options};
    EXPECT_TRUE(mentions(diagnosis(Client{server.url()}), "ok clock"));
    server.set_clock(-1h);
    EXPECT_TRUE(mentions(diagnosis(Client{server.url()}), "behind"));
}

TEST(Doctor, FindsAQuorumThatIsNotIndependentOrHasNoMajority) {
    const Server server;
    Server other;
    const Proxy alias{server.port()};
    EXPECT_TRUE(mentions(diagnosis(Client::quorum({server.url(), alias.url(), other.url()})),
                         "error independence"));
    EXPECT_TRUE(mentions(diagnosis(Client::quorum({server.url(), other.url()})), "a quorum of 2"));
    EXPECT_TRUE(mentions(diagnosis(Client::quorum({server.url(), other.url()})), "share the host"));
    other.kill();
    EXPECT_TRUE(mentions(diagnosis(Client::quorum({server.url(), other.url()})),
                         "error reach: 1 of 2 servers"));
}

TEST(Manual, EachSettingThatItCallsIgnoredIsAccepted) {
    const std::string page = manual_page("urls.md");
    const std::size_t start = page.find("| redis-py |");
    const auto pieces = split(page.substr(start, page.find("\n\n", start) - start), '`');
    const Server server;
    std::string url = server.url() + '?';
    for (std::size_t i = 1; i < pieces.size(); i += 2) url += pieces[i] + "=1&";
    EXPECT_GT(pieces.size(), 100U);
    EXPECT_NO_THROW(Client(url, patient()).ping());
}

TEST(Manual, AUrlsTimeoutTakesThePlaceOfTheOption) {
    Server server;
    server.freeze();
    const std::string url = server.url() + "?socket_connect_timeout=0.05";
    EXPECT_TRUE(fails_with(Errc::unavailable, "50 ms", [&] { Client(url, patient()).ping(); }));
    EXPECT_TRUE(
        fails_with(Errc::unavailable, "50 ms", [&] { Client::quorum({url}, patient()).ping(); }));
}

TEST(Manual, ItsTokenCheckRefusesAStaleHolderThoughAKeyIsGone) {
    const std::string page = manual_page("guarantees.md");
    const std::string fence = "```lua\n";
    const std::size_t start = page.find(fence) + fence.size();
    const std::string script = page.substr(start, page.find("```", start) - start);
    const Server server;
    Admin admin = server.admin();
    const auto call = [&](Command arguments) {
        arguments.insert(arguments.begin(), {"EVAL", script, "2", "token", "value"});
        return admin.try_command(arguments).text;
    };
    const Mutex mutex = Client{server.url(), patient()}.mutex("job");
    const std::string stale = std::to_string(mutex.acquire().token());
    const std::string fresh = std::to_string(mutex.acquire().token());

    EXPECT_EQ(call({stale}), "");
    EXPECT_EQ(call({stale, "first"}), "OK");
    EXPECT_EQ(call({fresh}), "first");
    EXPECT_TRUE(mentions(call({stale, "late"}), "STALE"));
    admin.command({"PEXPIRE", "value", "3600000"});
    EXPECT_EQ(call({fresh, "second"}), "OK");
    EXPECT_GT(admin.command({"PTTL", "value"}).integer, 0);

    admin.command({"PEXPIREAT", "value", "1"});
    EXPECT_TRUE(mentions(call({stale}), "STALE"));
    EXPECT_TRUE(mentions(call({stale, "late"}), "STALE"));
    admin.command({"DEL", "token"});
    EXPECT_TRUE(mentions(call({stale, "late"}), "STALE"));
    EXPECT_TRUE(admin.command({"GET", "value"}).is_nil());
}

}  // namespace
}  // namespace redlock::test
