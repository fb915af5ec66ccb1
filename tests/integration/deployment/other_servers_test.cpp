// Proxies, and servers that are not Redis.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "exercise.hpp"

namespace redlock::test {
namespace {

/// A program that listens on a port, and takes its settings from the file that follows `-c` or
/// `-f`.
class Listening {
public:
    Listening(Command program, const Port& port, const std::vector<std::string>& config) {
        write_file(directory_.file("config"), join(config, "\n") + "\n");
        program.push_back(directory_.file("config"));
        process_.emplace(program, ProcessOptions{{}, true, directory_.file("log")});
        wait_for(program[0] + " to listen", [&] {
            if (!process_->running()) {
                throw std::runtime_error{program[0] + " did not start:\n" +
                                         read_file(directory_.file("log"))};
            }
            try {
                const Admin connected{port.number()};
                return true;
            } catch (const LinkError&) {
                return false;
            }
        });
    }

private:
    TempDir directory_;
    std::optional<Process> process_;
};

class Twemproxy : public testing::Test {
protected:
    std::vector<std::string> config() const {
        std::vector<std::string> lines{"locks:",         "  listen: " + port.address(),
                                       "  redis: true",  "  redis_auth: secret",
                                       "  hash: murmur", "  distribution: modula",
                                       "  servers:"};
        for (std::size_t i = 0; i < shards.size(); ++i) {
            lines.push_back("    - " + shards.at(i).address() + ":1 shard" + std::to_string(i));
        }
        return lines;
    }
    Client client(const ClientOptions& options = patient()) const {
        return Client{url + "?scripts_only=true", options};
    }
    /// The one shard that has any key of a lock.
    Server& shard_in_use() {
        const auto in_use = [](const Server& shard) { return !shard.lock_keys().empty(); };
        if (std::count_if(shards.begin(), shards.end(), in_use) != 1) {
            throw std::runtime_error{"the keys are not on exactly one shard"};
        }
        return *std::find_if(shards.begin(), shards.end(), in_use);
    }

    const ServerOptions guarded{{"requirepass secret"}};
    std::array<Server, 3> shards{Server{guarded}, Server{guarded}, Server{guarded}};
    Port port;
    Port statistics;
    Listening proxy{{"/usr/sbin/nutcracker", "-a", "127.0.0.1", "-s",
                     std::to_string(statistics.number()), "-c"},
                    port,
                    config()};
    std::string url = "redis://:secret@" + port.address();
};

TEST_F(Twemproxy, CarriesEveryKindWithTheSettingThatItsErrorNames) {
    EXPECT_TRUE(fails_with(Errc::unavailable, "?scripts_only=true", [&] {
        is_free(Client{url, patient()}.mutex("job"));
    }));
    auto options = patient();
    options.scripts_only = true;
    client().ping();
    use_every_kind(Client{url, options}, client(), Listing::left_out);
}

TEST_F(Twemproxy, ALocksKeysStayTogetherAndItsTokensRiseThoughShardsDisagree) {
    // Tokens of this shard run far ahead of the others'.
    shards[0].command({"SET", "lock:~redlock~{3560}token", "8000000000000000"});
    const auto alice = client();
    const auto bob = client();
    std::vector<std::string> names;
    for (int i = 0; i < 12; ++i) {
        const auto& name = names.emplace_back("name" + std::to_string(i));
        auto lease = take(alice.mutex(name));
        auto waiter = queue_for(bob, name);
        EXPECT_EQ(shard_in_use().lock_keys().size(), 3U);
        lease.release();
        EXPECT_GT(waiter.get().token(), lease.token());
    }
    for (const auto& shard : shards) EXPECT_EQ(shard.keys("*}token").size(), 1U);

    const auto of_all = take(alice.multi_mutex(names)).token();
    EXPECT_GT(of_all, 8'000'000'000'000'000U);
    for (const auto& name : names) EXPECT_GT(take(bob.mutex(name)).token(), of_all);
}

TEST_F(Twemproxy, AHolderKeepsItsLockThroughTheRestartOfItsShard) {
    const auto lease = take(client().mutex("job", renewed(10min)));
    Server& shard = shard_in_use();
    shard.restart();
    wait_for("the holder to be back", [&] { return !shard.lock_keys().empty(); });
    const auto rival = client().mutex("job");
    EXPECT_TRUE(
        eventually([&] { return error_of([&] { EXPECT_FALSE(is_free(rival)); }) == Errc{}; }));
    EXPECT_TRUE(lease.held());
}

TEST_F(Twemproxy, WhatItCannotCarryIsRefusedAndCostsNoLease) {
    const auto alice = client();
    const auto lease = take(alice.mutex("job", renewed(3s)));
    EXPECT_TRUE(fails_with(Errc::misconfigured, "SCAN", [&] { static_cast<void>(alice.list()); }));
    auto options = patient();
    options.min_replicas = 1;
    EXPECT_TRUE(
        fails_with(Errc::misconfigured, "WAIT", [&] { take(client(options).mutex("other")); }));
    EXPECT_TRUE(is_renewed(lease.view()));
}

TEST_F(Twemproxy, TheDoctorTriesItsScriptsAndSaysWhatItCannotSee) {
    const auto findings = client().diagnose();
    ASSERT_EQ(findings.size(), 2U);
    EXPECT_TRUE(mentions(findings[0].message, "the servers behind it are unchecked"));
    EXPECT_EQ(findings[1].severity, Severity::ok) << findings[1].message;
}

TEST_F(Twemproxy, AShardThatIsDownIsAnOutage) {
    const auto mutex = client().mutex("job");
    auto first = take(mutex);
    auto& shard = shard_in_use();
    first.release();
    shard.kill();
    EXPECT_TRUE(fails_with(Errc::unavailable, "behind it", [&] { is_free(mutex); }));
    auto waiter = std::async(std::launch::async, take, mutex);
    shard.restart();
    EXPECT_GT(waiter.get().token(), first.token());
}

TEST(Haproxy, LeasesAndWaitersFollowItsChoiceOfMaster) {
    Server old;
    const Server next{{{"replicaof 127.0.0.1 " + std::to_string(old.port())}}};
    const Port port;
    const Listening proxy{
        {"/usr/sbin/haproxy", "-f"},
        port,
        {"global", "maxconn 64", "nbthread 1", "listen redis", "bind " + port.address(), "mode tcp",
         "timeout connect 10s", "timeout check 10s", "timeout client 1s", "timeout server 10s",
         "option tcp-check", R"(tcp-check send info\ replication\r\n)",
         "tcp-check expect string role:master", "default-server check inter 100ms fall 1 rise 1",
         "server old " + old.address(), "server next " + next.address() + " backup"}};
    const Client alice{"redis://" + port.address(), patient()};
    const Client bob{"redis://" + port.address(), patient()};
    use_every_kind(alice, bob);

    auto lease = take(alice.mutex("job"));
    auto waiter = queue_for(bob, "job");
    wait_for("the replica to have the lock", [&] { return !next.keys(job_key).empty(); });
    next.command({"REPLICAOF", "NO", "ONE"});
    old.kill();
    EXPECT_TRUE(
        eventually([&] { return error_of([&] { EXPECT_TRUE(lease.extend(90s)); }) == Errc{}; }));
    EXPECT_GT(next.command({"PTTL", job_key}).integer, 60'000);
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    EXPECT_GT(waiter.get().token(), lease.token());
}

// Each reply is put in the place of a real server's.
TEST(PassingErrors, AreOutagesAndAreRetriedAtLoginToo) {
    const Server server{{{"requirepass secret"}}};
    Proxy proxy{server.port()};
    const auto replace_next_reply = [&](const std::string& error) {
        const auto done = std::make_shared<bool>(false);
        proxy.filter(Flow::replies, [error, done](std::string& chunk) {
            if (!std::exchange(*done, true)) chunk.replace(0, chunk.find("\r\n"), "-" + error);
            return true;
        });
    };
    const auto url = "redis://:secret@" + proxy.address();
    int name = 0;
    for (const std::string error : {
             "LOADING Valkey is loading the dataset in memory",
             "BUSY Redis is busy running a script",
             "ERR max number of clients + cluster connections reached",
             "TRYAGAIN Slot is being trimmed",
             "ERR Script attempted to access a slot not served",
             "ERR Can not execute a write command 'set' while the cluster is down and readonly",
             "ERR Can not execute the command on a stale replica",
             "ERR IAM Authentication service is not available",
             "ERR Exceeded limit of IAM Authentication requests",
             "ERR Connection timed out",
             "ERR Invalid argument",
             "ERR unknown",
             "no upstream host",
             "upstream failure",
             "ERR no server connection avaliable",
             "ERR server connection close",
             "ERR handle response, backend conn reset",
         }) {
        SCOPED_TRACE(error);
        const auto mutex = Client{url, patient()}.mutex(std::to_string(++name));
        replace_next_reply(error);
        EXPECT_TRUE(fails_with(Errc::unavailable, error, [&] { is_free(mutex); }));
        replace_next_reply(error);
        EXPECT_EQ(take(mutex).release(), ReleaseStatus::released);
        replace_next_reply(error);
        EXPECT_EQ(take(mutex).release(), ReleaseStatus::released);
    }

    for (const auto& with_or_without_login : {url, proxy.url()}) {
        replace_next_reply("DENIED Redis is running in protected mode");
        EXPECT_TRUE(fails_with(Errc::auth, "set a password on the server", [&] {
            take(Client{with_or_without_login, patient()}.mutex("job"));
        }));
    }
}

// tests/integration/deployment/run-kvrocks runs this one.
TEST(Kvrocks, CarriesEveryKind) {
    const char* program = std::getenv("REDLOCK_TEST_KVROCKS");
    if (program == nullptr) GTEST_SKIP() << "REDLOCK_TEST_KVROCKS is not set";
    const TempDir data;
    const Port port;
    const Listening server{
        {program, "-c"},
        port,
        {"bind 127.0.0.1", "port " + std::to_string(port.number()), "dir " + data.path()}};
    const Client alice{"redis://" + port.address(), patient()};
    const Client bob{"redis://" + port.address(), patient()};
    use_every_kind(alice, bob);

    const auto lease = take(alice.mutex("job", renewed(3s)));
    EXPECT_TRUE(is_renewed(lease.view()));
    const auto crashed = take(alice.mutex("crashed", fixed(200ms)));
    EXPECT_GT(take(bob.mutex("crashed")).token(), crashed.token());

    std::atomic<int> inside{0};
    std::atomic<std::uint64_t> last_token{0};
    in_threads(4, [&](std::size_t) {
        const auto mutex = Client{"redis://" + port.address(), patient()}.mutex("contended");
        for (int turn = 0; turn < 200; ++turn) {
            const auto mine = take(mutex);
            EXPECT_EQ(++inside, 1);
            EXPECT_LT(last_token.exchange(mine.token()), mine.token());
            std::this_thread::sleep_for(1ms);
            --inside;
        }
    });
}

}  // namespace
}  // namespace redlock::test
