// What the testing server adds to Redis, and that its commands answer as a real server's do.

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <future>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <thread>

#include <redlock/redlock.hpp>

#include "support/expectations.hpp"
#include "support/socket.hpp"

// Last, since it hides GoogleTest's namespace from the headers above.
#include <redlock/testing.hpp>

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

/// So long that no renewal tells a test what the server should have.
const LockOptions lasting = renewed(1h);

std::string socket_of(const testing::Server& server) { return server.url().substr(7); }

class TestingServer : public ::testing::Test {
protected:
    /// A wait of the other client, which has a place in the queue on return.
    std::future<Lease> queue_for(const Acquirable& lock, const std::string& name) {
        auto lease =
            std::async(std::launch::async, [lock] { return lock.try_acquire_for(patience); });
        wait_for("a waiter", [&] { return !client.inspect(name).waiters.empty(); });
        return lease;
    }

    testing::Server server;
    const Client client{server.url(), patient()};
    const Client other{server.url(), patient()};
};

TEST_F(TestingServer, ExpireEndsEveryKindOfHoldBeforeItReturnsAndSparesTheRest) {
    const Lease bystander = client.mutex("bystander", lasting).acquire();
    std::vector<std::pair<std::string, Lease>> leases;
    leases.emplace_back("mutex", client.mutex("mutex", lasting).acquire());
    leases.emplace_back("fixed", client.mutex("fixed", fixed(1h)).acquire());
    leases.emplace_back("second", client.multi_mutex({"first", "second"}, lasting).acquire());
    leases.emplace_back("job",
                        client.once_per_period("job", 24h, OnCrash::retry, lasting).acquire());
    for (const auto& [name, lease] : leases) {
        EXPECT_TRUE(lease.held()) << name;
        EXPECT_TRUE(server.expire(name));
        EXPECT_FALSE(lease.held()) << name;
        EXPECT_FALSE(server.expire(name));
    }

    auto recursive = client.recursive_mutex("recursive", lasting);
    const std::lock_guard guard{recursive};
    server.expire("recursive");
    EXPECT_FALSE(recursive.lease().held());

    const Lease mine = client.semaphore("permits", 2, lasting).acquire();
    const Lease theirs = other.semaphore("permits", 2, lasting).acquire();
    std::atomic<bool> told{false};
    theirs.on_lost([&] { told = true; });
    server.expire("permits");
    EXPECT_FALSE(mine.held());
    EXPECT_FALSE(theirs.held());
    EXPECT_TRUE(eventually([&] { return told.load(); }));

    EXPECT_TRUE(bystander.held());
    EXPECT_FALSE(is_free(other.mutex("bystander")));
}

TEST_F(TestingServer, NoCallFailsBecauseOfAnExpiry) {
    std::atomic<bool> over{false};
    auto busy_thread = std::async(std::launch::async, [&] {
        while (!over) EXPECT_TRUE(is_free(client.mutex("unrelated")));
    });
    for (int round = 0; round < 30; ++round) {
        const Lease lease = client.mutex("name", lasting).try_acquire();
        Lease bystander = client.mutex("bystander", lasting).try_acquire();
        EXPECT_TRUE(server.expire("name"));
        if (round % 2 == 0) server.advance(1ms);
        EXPECT_FALSE(lease.held());
        EXPECT_EQ(bystander.release(), ReleaseStatus::released);
    }
    over = true;
    busy_thread.get();
}

TEST_F(TestingServer, ExpireFindsTheKeyPrefixAndGivesAWaiterTheLock) {
    ClientOptions options = patient();
    options.key_prefix = "shop:";
    const Lease prefixed = Client{server.url(), options}.mutex("prefixed", lasting).acquire();
    EXPECT_TRUE(server.expire("prefixed"));
    EXPECT_FALSE(prefixed.held());

    const Lease first = client.mutex("name", lasting).acquire();
    auto next = queue_for(other.mutex("name"), "name");
    server.expire("name");
    EXPECT_GT(next.get().token(), first.token());
}

TEST_F(TestingServer, AnExpiredRunStaysDoneOnlyIfCrashesAreSkipped) {
    for (const auto on_crash : {OnCrash::skip, OnCrash::retry}) {
        const std::string name = on_crash == OnCrash::skip ? "skip" : "retry";
        const auto job = client.once_per_period(name, 366 * 24h, on_crash);
        const Lease run = job.acquire();
        EXPECT_TRUE(server.expire(name));
        EXPECT_FALSE(run.held());
        EXPECT_EQ(is_free(job), on_crash == OnCrash::retry);
    }
}

TEST_F(TestingServer, AOnceForRunEndsByExpiryOrAdvanceAndIsRememberedIfCrashesAreSkipped) {
    for (const auto on_crash : {OnCrash::skip, OnCrash::retry}) {
        for (const bool advances : {false, true}) {
            const auto job = client.once_for("job", 24h, on_crash);
            const Lease run = job.acquire();
            advances ? server.advance(1h) : static_cast<void>(server.expire("job"));
            EXPECT_FALSE(run.held());
            EXPECT_FALSE(server.expire("job"));
            EXPECT_EQ(is_free(job), on_crash == OnCrash::retry);
            server.advance(25h);
        }
    }
}

TEST_F(TestingServer, AdvanceEndsTheLeasesThatItOutlastsAndWakesAWaiterForThePeriod) {
    const Lease brief = client.mutex("brief", renewed(10min)).acquire();
    const Lease share = client.semaphore("permits", 2, renewed(10min)).acquire();
    const Lease longer = other.semaphore("permits", 2, lasting).acquire();
    for (int step = 0; step < 3; ++step) server.advance(40min);
    EXPECT_FALSE(brief.held());
    EXPECT_FALSE(share.held());
    EXPECT_TRUE(longer.held());

    const auto job = other.once_per_period("job", 366 * 24h);
    const auto first = job.period_of(job.acquire());
    auto next = std::async(std::launch::async, [&] { return job.acquire(); });
    wait_for("the waiter", [&] { return !client.inspect("job").waiters.empty(); });
    server.advance(366 * 24h);
    EXPECT_EQ(job.period_of(next.get()), first + 366 * 24h);

    EXPECT_EQ(error_of([&] { server.advance(-1ms); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { server.advance(std::chrono::milliseconds::max()); }),
              Errc::invalid_argument);
}

TEST_F(TestingServer, KeepsItsUrlAndItsKeysOverAStop) {
    const std::string url = server.url();
    const Lease kept = client.mutex("kept", lasting).acquire();
    const Lease expired = client.mutex("expired", lasting).acquire();
    server.stop();
    server.stop();
    server.thaw();
    EXPECT_EQ(error_of([&] { client.ping(); }), Errc::unavailable);
    EXPECT_TRUE(server.expire("expired"));
    server.start();
    server.start();
    EXPECT_EQ(server.url(), url);
    EXPECT_FALSE(is_free(other.mutex("kept")));
    EXPECT_TRUE(eventually([&] { return !expired.held(); }));
    EXPECT_TRUE(kept.held());
}

TEST_F(TestingServer, AnswersNothingUntilItIsThawed) {
    const Lease lease = client.mutex("name", lasting).acquire();
    server.freeze();
    auto ping = std::async(std::launch::async, [&] { other.ping(); });
    EXPECT_TRUE(server.expire("name"));
    EXPECT_EQ(ping.wait_for(100ms), std::future_status::timeout);
    EXPECT_TRUE(lease.held());
    server.thaw();
    ping.get();
    EXPECT_TRUE(eventually([&] { return !lease.held(); }));
}

TEST_F(TestingServer, SeveralMakeAQuorumWithTheDefaultOptions) {
    testing::Server second, third;
    const auto quorum = Client::quorum({server.url(), second.url(), third.url()});
    const auto mutex = quorum.mutex("name");
    third.stop();
    EXPECT_TRUE(mutex.acquire().held());
    third.start();
    second.stop();
    EXPECT_TRUE(mutex.acquire().held());
    second.start();

    const std::vector<std::function<void(testing::Server&)>> endings{
        [](testing::Server& each) { each.expire("name"); },
        [](testing::Server& each) { each.advance(1h); }};
    for (const auto& end : endings) {
        quorum.ping();
        const Lease lease = mutex.acquire();
        for (auto* each : {&server, &second, &third}) end(*each);
        EXPECT_FALSE(lease.held());
        EXPECT_TRUE(mutex.try_acquire_for(5s).held());
    }
}

TEST_F(TestingServer, CanBeInspectedAndDiagnosed) {
    std::vector<Lease> leases(1100);  // More than one page of SCAN.
    for (std::size_t index = 0; index < leases.size(); ++index) {
        leases[index] = client.mutex("name" + std::to_string(index)).acquire();
    }
    EXPECT_EQ(other.list("name[1-2]?").size(), 20U);
    EXPECT_EQ(other.list("name10*").size(), 111U);
    EXPECT_EQ(other.inspect("name0").kind, LockKind::mutex);
    EXPECT_TRUE(other.force_release("name0"));

    const auto findings = client.diagnose();
    EXPECT_FALSE(findings.empty());
    for (const Finding& finding : findings) {
        EXPECT_TRUE(finding.severity == Severity::ok || finding.check == "round trip")
            << finding.message;
    }
    EXPECT_EQ(Admin{socket_of(server)}.command({"KEYS", "*probe"}).elements.size(), 0U);
}

TEST_F(TestingServer, OutlivesPeersThatBreakOffOrSendNonsense) {
    server.freeze();  // So that each has gone before its reply is sent.
    for (const std::string bytes :
         {"*1\r\n$4\r\nPING\r\n", "*2\r\n$3\r\nGET", "*-5\r\n", "hello"}) {
        const auto peer = connect_unix(socket_of(server));
        ASSERT_GT(::send(peer.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), 0);
    }
    server.thaw();
    Admin admin{socket_of(server)};
    const std::string large(3'000'000, 'x');
    admin.command({"SET", "large", large});
    EXPECT_EQ(admin.command({"GET", "large"}).text, large);
    EXPECT_TRUE(admin.try_command({"EVAL", "return os.time() or io.read()", "0"}).is_error());
}

// The server's own thread blocks all signals, but `advance` serves on its caller's.
TEST_F(TestingServer, RaisesNoSignalWhenAPeerHasStoppedReading) {
    std::optional<Admin> awaited{socket_of(server)};
    awaited->command({"HELLO", "2"});
    awaited->command({"EVAL", "return 1", "0"});
    auto advancing = std::async(std::launch::async, [&] { server.advance(1ms); });
    EXPECT_THROW(awaited->receive(), LinkError);

    const auto deaf = connect_unix(socket_of(server));
    ::shutdown(deaf.get(), SHUT_RD);
    const std::string ping = "*1\r\n$4\r\nPING\r\n";
    EXPECT_TRUE(
        eventually([&] { return ::send(deaf.get(), ping.data(), ping.size(), MSG_NOSIGNAL) < 0; }));
    awaited.reset();
    advancing.get();
    EXPECT_TRUE(is_free(client.mutex("name")));
}

TEST(TestingServerFiles, ArePrivateAndGoWithItButNotWithAForkedCopy) {
    namespace fs = std::filesystem;
    const auto entries = [](const char* directory) {
        return std::distance(fs::directory_iterator{directory}, {});
    };
    const auto descriptors = entries("/proc/self/fd");
    auto server = std::make_unique<testing::Server>();
    const fs::path directory = fs::path{socket_of(*server)}.parent_path();
    EXPECT_EQ(fs::status(directory).permissions(), fs::perms::owner_all);

    const pid_t child = ::fork();
    if (child == 0) {
        server.reset();
        ::_exit(0);
    }
    ASSERT_EQ(::waitpid(child, nullptr, 0), child);
    EXPECT_EQ(Admin{socket_of(*server)}.command({"PING"}).text, "PONG");
    server.reset();
    EXPECT_FALSE(fs::exists(directory));
    EXPECT_EQ(entries("/proc/self/fd"), descriptors);
}

/// Of an error, only its code.
std::string show(const Reply& reply) {
    if (reply.is_nil()) return "nil";
    if (reply.is_error()) return '-' + reply.text.substr(0, reply.text.find(' '));
    if (reply.type == Reply::Type::integer) return std::to_string(reply.integer);
    if (reply.type == Reply::Type::text) return '"' + reply.text + '"';
    std::string items;
    for (const Reply& item : reply.elements) items += show(item) + ' ';
    return '[' + items + ']';
}

class BothServers : public ::testing::Test {
protected:
    /// Returns the real server's reply.
    Reply compare(const Command& command) {
        Reply expected = settled(command, real.try_command(command));
        EXPECT_EQ(show(settled(command, model.try_command(command))), show(expected))
            << join(command, " ");
        return expected;
    }

    /// Without what depends on the clock or on the order of a hash table.
    static Reply settled(const Command& command, Reply reply) {
        if (command[0] == "PTTL" && reply.integer > 0) {
            reply.integer = (reply.integer + 1'800'000) / 3'600'000;
        }
        if (command[0] == "HGETALL" || command[0] == "KEYS") {
            std::sort(reply.elements.begin(), reply.elements.end(),
                      [](const Reply& a, const Reply& b) { return a.text < b.text; });
        }
        return reply;
    }

    const Server real_server;
    const testing::Server model_server;
    Admin real = real_server.admin();
    Admin model{socket_of(model_server)};
};

TEST_F(BothServers, AnswerSeededCommandsAlike) {
    // Each `$x` becomes one of the choices for x, which may be several words or none.
    const std::map<char, std::vector<std::string>> choices{
        {'m', {"a", "b", "c", "d", "e"}},
        {'n', {"0", "1", "2", "-1", "-2", "5", "-9"}},
        {'s', {"-9007199254740992", "-1", "0", "1", "1.5", "2", "1800000000000123", "inf"}},
        {'b', {"-inf", "+inf", "(1", "1", "(2", "2", "-1", "(-9007199254740992", "(inf", "(-inf"}},
        {'i', {"1-1", "1-2", "2", "2-5", "3-0", "4-4", "7"}},
        {'r', {"-", "+", "1", "2", "(1-1", "(2", "2-5", "(4-4", "7-0"}},
        {'t', {"3600000", "7200000", "-1"}},
        {'z', {"", "", "GT", "LT", "NX", "XX", "XX CH", "gt ch"}},
        {'w', {"", "WITHSCORES"}},
        {'l', {"", "LIMIT 0 1", "LIMIT 1 2", "LIMIT 1 -1", "LIMIT 0 0"}},
        {'c', {"", "COUNT 1", "COUNT 2"}},
        {'o', {"", "NX", "XX", "GET", "XX GET"}},
        {'e', {"", "PX 3600000", "ex 7200", "KEEPTTL"}},
        {'k', {"string", "hash", "zset", "stream"}},
        {'g', {"*", "s*", "*s?t", "[hz]*", "[^s]*", "[a-i]as\\h", "*r*m", "?"}}};
    const std::vector<std::string> forms = split(
        "SET string $m $o $e,GET $k,STRLEN $k,TYPE $k,EXISTS $k $k,DEL $k none,PTTL $k,PERSIST $k,"
        "PEXPIRE $k $t,PEXPIREAT string 1,SET $k 1 NX,KEYS $g,HSET hash $m $n $m $m,HGET $k $m,"
        "HGETALL hash,HLEN $k,HDEL hash $m $m,HEXISTS hash $m,HINCRBY hash $m $n,"
        "ZADD zset $z $s $m $s $m,ZADD zset $s $m $s $m $s $m,ZREM zset $m $m,ZSCORE $k $m,"
        "ZCOUNT zset $b $b,ZRANGE zset $n $n $w,ZRANGE zset $n $n REV $w,"
        "ZRANGE zset $b $b BYSCORE $l $w,ZRANGE zset $b $b BYSCORE REV $l,"
        "ZRANGEBYSCORE zset $b $b $w $l,ZREMRANGEBYSCORE zset $b $b,XADD stream $i $m $m $m $n,"
        "XADD stream $i $m $m,XDEL stream $i $i,XRANGE $k $r $r $c,XRANGE stream $r + $c",
        ',');
    std::mt19937 random{1};
    std::set<std::string> answered;
    for (int step = 0; step < 8'000 && !HasFailure(); ++step) {
        const std::string& form = forms[random() % forms.size()];
        Command command;
        for (const std::string& word : split(form, ' ')) {
            const auto& options = word[0] == '$' ? choices.at(word[1]) : std::vector{word};
            const Command chosen = split(options[random() % options.size()], ' ');
            std::copy_if(chosen.begin(), chosen.end(), std::back_inserter(command),
                         [](const std::string& part) { return !part.empty(); });
        }
        if (!compare(command).is_error()) answered.insert(form);
    }
    EXPECT_EQ(answered.size(), forms.size());
}

TEST_F(BothServers, RefuseBadCommandsAlike) {
    for (const std::string& line :
         split("NOSUCH,GET,GET a b,SET a b PX,SET a b PX 0,SET a b NX XX,SET a b PX x,HSET a b c d,"
               "PEXPIRE a x,ZADD a x b,ZADD a 1 b 2,ZADD a NX GT 1 b,ZADD a nan b,ZCOUNT a x 1,"
               "ZRANGE a 0 1 LIMIT 0 1,XADD a x b c,XADD a 0-0 b c,XADD a * b c d,XRANGE a x +,"
               "SCAN x,SCAN 0 COUNT,HINCRBY a b x,EVAL,EVAL return 1,EVAL return -1,EVAL ( 0,"
               "EVALSHA 0000000000000000000000000000000000000000 0,SUBSCRIBE",
               ',')) {
        EXPECT_TRUE(compare(split(line, ' ')).is_error()) << line;
    }
    EXPECT_TRUE(compare({"KEYS", "*"}).elements.empty());
}

TEST_F(BothServers, RunScriptsAlike) {
    for (const char* script :
         {"return {1, 2.9, 'text', true, false, {KEYS[1], ARGV[1]}, nil, 3}",
          "return redis.call('set', KEYS[1], 1800000000000123).ok",
          "return redis.call('GET', KEYS[1])", "return redis.call('TYPE', KEYS[1])",
          "return redis.pcall('HGET', KEYS[1], 'a')", "return redis.call('GET', 'none') == false",
          "return redis.error_reply('STALE token')", "return redis.status_reply('FINE')",
          "return redis.call('GET', {})", "return redis.call()", "return undeclared", "leaked = 1",
          "error('failed')", "return (pcall(redis.call, 'NOSUCH'))"}) {
        compare({"EVAL", script, "1", "key", std::string{"a\0b", 3}});
    }
    // The lengths cover each way in which SHA-1 pads its last block.
    for (std::string script = "return 7"; script.size() < 140; script += ' ') {
        const std::string digest = compare({"SCRIPT", "LOAD", script}).text;
        EXPECT_EQ(compare({"EVALSHA", digest, "0"}).integer, 7);
    }
}

TEST_F(BothServers, CountTheReceiversOfAMessageAlike) {
    std::array subscribers{real_server.admin(), Admin{socket_of(model_server)}};
    const auto tell_both = [&](const Command& command) {
        EXPECT_EQ(show(subscribers[1].command(command)), show(subscribers[0].command(command)));
    };
    const Command publish{"EVAL", "return redis.call('PUBLISH', 'news', 'text')", "0"};
    EXPECT_EQ(compare(publish).integer, 0);
    tell_both({"SUBSCRIBE", "news"});
    EXPECT_EQ(compare(publish).integer, 1);
    EXPECT_EQ(show(subscribers[1].receive()), show(subscribers[0].receive()));
    tell_both({"UNSUBSCRIBE"});
    EXPECT_EQ(compare(publish).integer, 0);

    tell_both({"SUBSCRIBE", "news"});
    subscribers[1] = Admin{socket_of(model_server)};
    EXPECT_TRUE(eventually([&] { return model.command(publish).integer == 0; }));
}

}  // namespace
}  // namespace redlock::test
