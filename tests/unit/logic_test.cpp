// The parts that do no I/O, given literal and seeded random input. They share one translation unit
// because GoogleTest takes longer to compile than all of them take to run.

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "client/url.hpp"
#include "deployment/slot.hpp"
#include "deployment/slot_map.hpp"
#include "deployment/vote.hpp"
#include "io/tls.hpp"
#include "lease/timing.hpp"
#include "ops/diagnosis_rules.hpp"
#include "redis/handshake.hpp"
#include "redis/server_error.hpp"

namespace redlock::detail {
namespace {

using Cases = std::initializer_list<std::pair<std::string, std::string>>;

class Dice {
public:
    std::size_t below(std::size_t bound) { return random_() % bound; }
    std::string text(std::string_view letters, std::size_t longest) {
        std::string result(below(longest + 1), ' ');
        for (char& letter : result) letter = letters[below(letters.size())];
        return result;
    }

private:
    std::mt19937_64 random_{1};
};

std::string repeated(const std::string& text, std::size_t times) {
    std::string result;
    while (times-- > 0) result += text;
    return result;
}

// URLs

/// The location as `user:password@servers db`, or the message that refuses it.
std::string reading_of(const std::string& url) {
    try {
        const Location at = parse_url(url, {});
        return at.credentials.user + ':' + at.credentials.password + '@' + at.label() + ' ' +
               std::to_string(at.database);
    } catch (const Error& error) {
        EXPECT_EQ(error.errc(), Errc::invalid_argument);
        return error.what();
    }
}

TEST(Url, IsReadAsPeopleTypeIt) {
    for (const auto& [url, reading] : Cases{
             {"localhost", ":@localhost:6379 0"},
             {"10.0.0.1:7000", ":@10.0.0.1:7000 0"},
             {"  REDIS://Cache.Example:6380/ \n", ":@cache.example:6380 0"},
             {"redis://host/3/", ":@host:6379 3"},
             {"redis://host/?DB=4&", ":@host:6379 4"},
             {"redis://[::1]", ":@[::1]:6379 0"},
             {"redis://[FE80::1%25eth0]:1", ":@[fe80::1%eth0]:1 0"},
             {"redis://:Secret@host", ":Secret@host:6379 0"},
             {"redis://Me:p@ss:w#rd@host:65535", "Me:p@ss:w#rd@host:65535 0"},
             {"redis://m%3Ae:%2f%3F%25@host", "m:e:/?%@host:6379 0"},
             {"unix:///run/Redis%20A.sock", ":@/run/Redis A.sock 0"},
             {"unix://me:pw@/run/a@b.sock?db=2", "me:pw@/run/a@b.sock 2"},
             {"redis+sentinel://:pw@a, b:1/Main/2", ":pw@a:26379,b:1/Main 2"},
             {"Redis+Cluster://a:1,b,/", ":@a:1,b:6379 0"},
             {"redis+cluster://a/2", ":@a:6379 2"},
             {"Valkey://host/1", ":@host:6379 1"},
             {"valkey+sentinel://a/main", ":@a:26379/main 0"},
             {"tcp://me:pw@host:1/2", "me:pw@host:1 2"},
             {"redis://cache.svc.:1", ":@cache.svc.:1 0"},
             {"redis+socket://:pw@/run/r.sock?virtual_host=3", ":pw@/run/r.sock 3"},
             {"redis+unix:///run/r.sock?db=3", ":@/run/r.sock 3"},
             {"redis-socket:///run/r.sock?database=3", ":@/run/r.sock 3"},
             {"valkey+socket:///run/r.sock", ":@/run/r.sock 0"},
             {"unix:/run/r.sock", ":@/run/r.sock 0"},
             {"/run/r.sock?db=1", ":@/run/r.sock 1"},
             {"unix:///run/r.sock?password=p%2Bw@&username=me", "me:p+w@@/run/r.sock 0"},
             {"redis://:pw@host?user=me&password=pw", "me:pw@host:6379 0"},
             {"redis://:pw@host?password=&socket_timeout=", ":pw@host:6379 0"},
             {"redis+cluster://a:1?addr=b:2&addr=%5B::1%5D", ":@a:1,b:2,[::1]:6379 0"},
             {"redis://host?family=0&client_name=me@work&pool_size=9", ":@host:6379 0"},
             {"host?dialer_retries=3&failing_timeout_seconds=15&timeout=20", ":@host:6379 0"},
             {"\"redis://:pw@host/1\"\r\n", ":pw@host:6379 1"},
             {"'host?password=pw'", ":pw@host:6379 0"},
             {"“host:1”", ":@host:1 0"},
             {"host/1?db=1&database=01", ":@host:6379 1"},
             {"host?socket_timeout=1&commandTimeout=1000", ":@host:6379 0"},
             {"host?password=a,b=c%2Cssl%3D", ":a,b=c,ssl=@host:6379 0"},
             {"me:a,b=c@host", "me:a,b=c@host:6379 0"},
             {"host, user=me, password=%41&?@#, ssl=False, defaultDatabase=2,",
              "me:%41&?@#@host:6379 2"},
         }) {
        EXPECT_EQ(reading_of(url), reading) << url;
    }
}

TEST(Url, ThatIsMalformedIsRefusedWithTheCause) {
    for (const auto& [url, cause] : Cases{
             {" ", "it is empty"},
             {std::string(16'385, 'a'), "longer than 16,384"},
             {"http://host", "its scheme"},
             {"redis:host:6379", "a scheme as redis://"},
             {"redis:/host:1", "two slashes, as redis://"},
             {"redis//host:1", "two slashes, as redis://"},
             {"valkey:/host:1", "two slashes, as redis://"},
             {"//host:1", "follow unix://"},
             {"unix:/:pw@/tmp/x.sock", "follow unix://"},
             {"redis:///tmp/x.sock", "follows unix://"},
             {"redis://user:pa?ss@host", "? as %3F"},
             {"redis://:pa?s=s@host", "? as %3F"},
             {"redis://user:12?34@host", "? as %3F"},
             {"redis://:one@host?password=two", "differs"},
             {"redis://host?password=a+b", "%2B"},
             {"redis://host?addr=b:1", "redis+cluster://"},
             {"redis://host?master_name=main", "redis+sentinel://"},
             {"redis://host?sentinel_user=me", "redis+sentinel://"},
             {"redis://host?keyPrefix=a:", "key_prefix"},
             {"redis://host?ssl_cert_reqs=none", "rediss"},
             {"redis://host?tls=false", "its tls must be true"},
             {"redis://host?ssl=false", "its ssl must be true"},
             {"unix:///a?tls=true", "no TLS"},
             {"redis://host?ssl_password=secret", "\"ssl_password\""},
             {"redis://host?password=sec&ret=1", "number 2 after the host"},
             {"redis://host?connect_timeout=5", "connect_timeout\" must be a time with a unit"},
             {"redis://host?socket_timeout=soon", "socket_timeout\" must be a time"},
             {"redis://host?socket_timeout=1.2.3", "socket_timeout\" must be a time"},
             {"redis://host?socket_timeout=1m30", "socket_timeout\" must be a time"},
             {"redis://host?socket_timeout=-", "socket_timeout\" must be a time"},
             {"redis://host?read_timeout=721h", "above 30 days"},
             {"redis://user:pa/ss@host", "%2F"},
             {"redis://", "no host"},
             {"redis://a b", "not a host name"},
             {"redis://[a%0ab]", "not a host name"},
             {std::string(256, 'a'), "not a host name"},
             {"redis://::1", "in brackets"},
             {"redis://[::1", "closing ]"},
             {"host:", "its port"},
             {"host:0", "its port"},
             {"host:65536", "its port"},
             {"host/-1", "its database"},
             {"host/2147483648", "its database"},
             {"redis://password@host", ":password@"},
             {"redis://:100%@host", "%25"},
             {"redis://a,b", "several hosts"},
             {"redisserver,b,ssl=False", "use redis+cluster://"},
             {"redis://host?timeuot=1", "unknown setting, \"timeuot\""},
             {"\"redis://host", "starts with a quote"},
             {"redis://host:1'", "ends in a quote"},
             {"\"\"", "it is empty"},
             {"host/1?db=2", "its db differs"},
             {"host/0?db=2", "its db differs"},
             {"host?db=1&database=2", "its database differs"},
             {"host?password=a&password=b", "its password differs"},
             {"host?user=a&username=b", "its username differs"},
             {"host?socket_timeout=1&read_timeout=2", "its read_timeout differs"},
             {"host?grace=0&grace=5s", "its grace differs"},
             {"host?scripts_only=1&scripts_only=0", "its scripts_only differs"},
             {"rediss://host?ca_file=a&ssl_ca_certs=b", "its ssl_ca_certs differs"},
             {"rediss://host?ssl_cert_reqs=required&skip_verify=1", "its skip_verify differs"},
             {"host:6380?password=KEY=,ssl=True,abortConnect=False", "runs into the next"},
             {"host?password=KEY;SSL=true", "runs into the next"},
             {"host?password=KEY?tls=true", "runs into the next"},
             {"host?password=KEY&name=me, ssl = true", "runs into the next"},
             {"host,password=KEY&ssl=true", "runs into the next"},
             {"host,password=KEY ssl=true", "runs into the next"},
             {"host,password=KEY,sslProtocols=Tls13", "number 2 after the host"},
             {"host,ssl=maybe", "its ssl must be true"},
             {"rediss://host,ssl=False", "both for TLS"},
             {"host,serviceName=main", "redis+sentinel://"},
             {"redis://host?ca_file=ca.pem", "rediss"},
             {"redis+sentinel://a,b/", "master's name"},
             {"unix://redis.sock", "whole path"},
             {"unix:///" + std::string(200, 'a'), "too long"},
         }) {
        EXPECT_PRED2(contains, reading_of(url), cause) << url;
    }
}

TEST(Url, MayBeAzuresConnectionString) {
    if (!TlsContext::supported()) GTEST_SKIP() << "this build has no TLS";
    const std::string rest = ",password=a+b/c9=,ssl=True,abortConnect=False";
    for (const auto& [url, reading] : Cases{
             {"cache.example:6380" + rest, ":a+b/c9=@cache.example:6380 0"},
             {"cache.example" + rest, ":a+b/c9=@cache.example:6380 0"},
             {"redis://[::1]" + rest, ":a+b/c9=@[::1]:6380 0"},
             {"rediss+cluster://a:1,b" + rest, ":a+b/c9=@a:1,b:6380 0"},
             {"tls://:pw@host:1", ":pw@host:1 0"},
             {"SSL://host", ":@host:6379 0"},
         }) {
        EXPECT_EQ(reading_of(url), reading) << url;
        EXPECT_TRUE(parse_url(url, {}).tls.value().verify) << url;
    }
    EXPECT_FALSE(parse_url("host,password=a,ssl=False", {}).tls);
}

TEST(Url, ThatAsksForTlsIsNeverAdvisedToDropIt) {
    for (const char* url :
         {"rediss://a,b", "tls://a,b", "a,b?tls=true", "a,b,ssl=True", "rediss:/host", "tls:/host",
          "valkeys//host", "rediss:host:6379", "rediss://host/x", "rediss+sentinel://a",
          "rediss://a?addr=b", "rediss://a?master_name=m", "rediss://a?sentinel_user=me",
          "rediss-cluster://a", "tls+cluster://a"}) {
        const std::string advice = reading_of(url);
        EXPECT_TRUE(contains(advice, "rediss://") || contains(advice, "rediss+")) << advice;
        EXPECT_FALSE(contains(advice, "redis://") || contains(advice, "redis+")) << advice;
    }
}

TEST(Url, TakesThePlaceOfTheOptionsThatItNames) {
    ClientOptions options;
    options.credentials = {"user", "old"};
    options.sentinel_credentials = {"watcher", "old"};
    options.tls.ca_file = "old.pem";
    options.tls.server_name = "name";

    EXPECT_EQ(parse_url("host", options).credentials.password, "old");
    EXPECT_FALSE(parse_url("host", options).tls);
    const Location at = parse_url("redis+sentinel://:a@host/main?sentinel_password=b", options);
    EXPECT_EQ(at.credentials.user + ':' + at.credentials.password, ":a");
    EXPECT_EQ(at.sentinel_credentials.user + ':' + at.sentinel_credentials.password, "watcher:b");
    if (!TlsContext::supported()) return;
    const TlsOptions tls = parse_url("rediss://host?ca_file=New.pem", options).tls.value();
    EXPECT_EQ(tls.ca_file + ' ' + tls.server_name, "New.pem name");
}

TEST(Url, GivesALoginAfterTheQuestionMark) {
    ClientOptions options;
    options.credentials = {"user", "old"};
    for (const auto& [url, login] : Cases{{"host?password=new", ":new"},
                                          {"host?username=me", "me:old"},
                                          {"host?user=me&password=new", "me:new"},
                                          {"host?password=new&user=me", "me:new"}}) {
        const Credentials read = parse_url(url, options).credentials;
        EXPECT_EQ(read.user + ':' + read.password, login) << url;
    }
}

TEST(Url, GivesTimeoutsInEachClientsUnits) {
    const auto timeouts_of = [](const std::vector<std::string>& urls) {
        const ClientOptions options = with_settings_of(urls, {});
        return std::to_string(options.connect_timeout.count()) + ' ' +
               std::to_string(options.command_timeout.count());
    };
    for (const auto& [query, timeouts] : Cases{
             {"", "2000 1000"},
             {"socket_connect_timeout=5&socket_timeout=0.25", "5000 250"},
             {"socket_timeout=.5", "2000 500"},
             {"connect_timeout=100ms&socket_timeout=1m", "100 60000"},
             {"dial_timeout=3&read_timeout=1m2.5s&write_timeout=9", "3000 62500"},
             {"connectTimeout=7000&commandTimeout=300", "7000 300"},
             {"socketTimeout=300", "2000 300"},
             {"command_timeout=10us", "2000 1"},
             {"connect_timeout=0&read_timeout=-1", "2000 1000"},
             {"dial_timeout=-1s&socket_timeout=0ms", "2000 1000"},
         }) {
        EXPECT_EQ(timeouts_of({"host?" + query}), timeouts) << query;
    }
    EXPECT_EQ(timeouts_of({"a?socket_timeout=0.3", "b", "c?socket_timeout=0.2"}), "2000 300");
}

TEST(Url, GivesTheGraceAndAllowsEviction) {
    EXPECT_EQ(with_settings_of({"a"}, {}).grace, 5s);
    EXPECT_EQ(with_settings_of({"a?grace="}, {}).grace, 5s);
    EXPECT_EQ(with_settings_of({"a?grace=1m30s"}, {}).grace, 90s);
    EXPECT_EQ(with_settings_of({"a?grace=0"}, {}).grace, 0s);
    EXPECT_EQ(with_settings_of({"a?grace=0s", "b"}, {}).grace, 0s);
    EXPECT_EQ(with_settings_of({"a?grace=0", "b?grace=3s", "c?grace=2s"}, {}).grace, 3s);
    EXPECT_PRED2(contains, reading_of("a?grace=5"), "must be a time with a unit");
    EXPECT_PRED2(contains, reading_of("a?grace=-1s"), "negative");

    const std::string allowing = "a?allow_eviction=true";
    EXPECT_FALSE(with_settings_of({"a"}, {}).allow_eviction);
    EXPECT_TRUE(with_settings_of({allowing, "b"}, {}).allow_eviction);
    EXPECT_FALSE(with_settings_of({"b?allow_eviction=false", allowing}, {}).allow_eviction);
    EXPECT_PRED2(contains, reading_of("a?allow_eviction=maybe"), "true or false");
}

TEST(Url, TurnsVerificationOffOnlyIfItSaysSo) {
    if (!TlsContext::supported()) GTEST_SKIP() << "this build has no TLS";
    const auto tls_of = [](const std::string& url, bool verify = true) {
        ClientOptions options;
        options.tls.verify = verify;
        return parse_url(url, options).tls.value();
    };
    const std::string start = "valkeys://host?";
    for (const char* off :
         {"ssl_cert_reqs=none", "ssl_cert_reqs=CERT_NONE", "skip_verify=true", "skip_verify=1"}) {
        EXPECT_FALSE(tls_of(start + off).verify) << off;
    }
    for (const char* on :
         {"ssl_cert_reqs=required", "ssl_cert_reqs=CERT_OPTIONAL", "skip_verify=false"}) {
        EXPECT_TRUE(tls_of(start + on, false).verify) << on;
    }
    for (const char* silent : {"", "ssl_cert_reqs=", "skip_verify", "ssl_check_hostname=false"}) {
        EXPECT_TRUE(tls_of(start + silent).verify) << silent;
    }
    for (const char* unclear : {"ssl_cert_reqs=0", "skip_verify=no", "rejectUnauthorized=false"}) {
        EXPECT_THROW(tls_of(start + unclear), Error) << unclear;
    }
    const TlsOptions files = tls_of("host?ssl_ca_certs=a&ssl_certfile=b&ssl_keyfile=c&tls=true");
    EXPECT_EQ(files.ca_file + files.cert_file + files.key_file, "abc");
}

// Messages quote a location's label, so a misread password must not end up there either.
TEST(Url, NeverShowsAPasswordThatWasNotEscaped) {
    Dice dice;
    for (int i = 0; i < 5000; ++i) {
        const std::string password = dice.text("1/?#@:%,[ ", 3) + "zq" + dice.text("1/?#@:%,]", 3);
        for (const char* scheme : {"redis://", "redis+cluster://", "redis+sentinel://"}) {
            const std::string url = scheme + ("user:" + password) + "@host:1/0";
            std::string shown;
            try {
                shown = parse_url(url, {}).label();
            } catch (const Error& error) {
                shown = error.what();
            }
            ASSERT_FALSE(contains(shown, "zq")) << url << " shows " << shown;
        }
    }
}

TEST(Url, NeverShowsAPieceOfAPasswordAsASetting) {
    for (const char* url :
         {"redis://user:a?zq=b@host", "redis://:a@b?zq=c@host", "host?password=a&zq=b",
          "host?passwordzq=", "host?Password&zq=", "host?zq", "unix:///a&password=zq", "/:zq@host",
          "host,password=a,zq", "host,password=a,zq=b", "me:a,zq=b@host/x"}) {
        EXPECT_FALSE(contains(reading_of(url), "zq")) << url << " shows " << reading_of(url);
    }
}

TEST(Url, OfAQuorumNamesEachSingleServerOnce) {
    EXPECT_EQ(parse_quorum({"a", "a:6380", "unix:///a"}, {}).size(), 3U);
    EXPECT_THROW(parse_quorum({}, {}), Error);
    EXPECT_THROW(parse_quorum({"a", "redis://A:6379/1"}, {}), Error);
    EXPECT_THROW(parse_quorum({"a", "redis+cluster://b"}, {}), Error);
    std::vector<std::string> urls;
    while (urls.size() < 64) urls.push_back("a:" + std::to_string(urls.size() + 1));
    EXPECT_EQ(parse_quorum(urls, {}).size(), 64U);
    urls.emplace_back("b");
    EXPECT_THROW(parse_quorum(urls, {}), Error);
}

// Replies

std::string wire_of(const Reply& reply) {
    switch (reply.type) {
        case Reply::Type::nil: return "$-1\r\n";
        case Reply::Type::integer: return ':' + std::to_string(reply.integer) + "\r\n";
        case Reply::Type::error: return '-' + reply.text + "\r\n";
        case Reply::Type::text:
            return '$' + std::to_string(reply.text.size()) + "\r\n" + reply.text + "\r\n";
        case Reply::Type::array: break;
    }
    std::string wire = '*' + std::to_string(reply.items.size()) + "\r\n";
    for (const Reply& item : reply.items) wire += wire_of(item);
    return wire;
}

Reply number(std::int64_t value) { return {Reply::Type::integer, value}; }
Reply text(std::string value) { return {Reply::Type::text, 0, std::move(value)}; }
Reply error(std::string value) { return {Reply::Type::error, 0, std::move(value)}; }
Reply array(std::vector<Reply> items) { return {Reply::Type::array, 0, {}, std::move(items)}; }

Reply random_reply(Dice& dice, int depth) {
    switch (dice.below(depth > 0 ? 6 : 4)) {
        case 0: return {};
        case 1: return number(static_cast<std::int64_t>(dice.below(SIZE_MAX)));
        case 2: return error(dice.text("ERR $*", 6));
        case 3: return text(dice.text({"a\r\n\0*", 5}, 6));
        default: break;
    }
    std::vector<Reply> items(dice.below(4));
    for (Reply& item : items) item = random_reply(dice, depth - 1);
    return array(std::move(items));
}

/// The replies in their wire form, and then "broken" if the parser is.
std::string parsed(std::initializer_list<std::string_view> chunks) {
    ReplyParser parser;
    std::string result;
    for (const std::string_view chunk : chunks) {
        parser.feed(chunk);
        while (const auto reply = parser.next()) result += wire_of(*reply);
    }
    return parser.broken() ? result + "broken" : result;
}

TEST(ReplyParser, ReadsRepliesSplitAtAnyByte) {
    Dice dice;
    for (int i = 0; i < 150; ++i) {
        std::string wire = wire_of(random_reply(dice, 3));
        wire += wire_of(random_reply(dice, 3));
        const std::string_view all = wire;
        for (std::size_t cut = 0; cut <= all.size(); ++cut) {
            ASSERT_EQ(parsed({all.substr(0, cut), all.substr(cut)}), wire) << cut;
        }
    }
}

TEST(ReplyParser, GivesNothingMoreAfterBytesThatAreNotResp2) {
    for (const char* bytes : {"HTTP/1.1 200 OK\r\n", "$x\r\n", "$-2\r\n", "*-2\r\n", ":1x\r\n",
                              ":99999999999999999999\r\n", "%0\r\n", "*1\r\n#t\r\n"}) {
        EXPECT_EQ(parsed({":1\r\n", bytes, ":2\r\n"}), ":1\r\nbroken") << bytes;
    }
}

TEST(ReplyParser, LimitsNesting) {
    const std::string deepest = repeated("*1\r\n", ReplyParser::max_depth) + ":1\r\n";
    EXPECT_EQ(parsed({deepest}), deepest);
    EXPECT_EQ(parsed({"*1\r\n", deepest}), "broken");
    EXPECT_EQ(parsed({repeated("*1\r\n", 100'000)}), "broken");
}

TEST(ReplyParser, LimitsTheItemsOfOneReplyBeforeTheyArrive) {
    EXPECT_EQ(parsed({"*1\r\n:1\r\n*500000\r\n"}), "*1\r\n:1\r\n");
    for (const char* header :
         {"*500001\r\n", "*300000\r\n*300000\r\n", "*2147483647\r\n", "*9223372036854775807\r\n"}) {
        EXPECT_EQ(parsed({header}), "broken") << header;
    }
}

TEST(ReplyParser, LimitsTheBytesOfOneReply) {
    const std::string half(ReplyParser::max_bytes / 2, 'a');
    EXPECT_EQ(parsed({"+", half, half}), "broken");
    EXPECT_EQ(parsed({"$2000000000\r\n", half, half}), "broken");
    const std::string large = wire_of(text(half));
    EXPECT_EQ(parsed({large, large, large}).size(), 3 * large.size());
}

// Votes

using Say = Vote::Say;
using Result = Verdict::Result;
using Patience = Verdict::Wait;

/// A letter a server: `Y` yes, `y` yes but young, `b` yes but born in the round, `N` no, `F`
/// failed, `A` refused the login, `.` pending.
Votes votes(std::string_view letters) {
    Votes result;
    for (const char letter : letters) {
        Vote& vote = result.emplace_back();
        if (letter == 'Y' || letter == 'y' || letter == 'b') vote.say = Say::yes;
        if (letter == 'N') vote.say = Say::no;
        if (letter == 'F') vote = failed({Errc::unavailable, "down"});
        if (letter == 'A') vote = failed({Errc::auth, "refused"});
        vote.young = letter == 'y' || letter == 'b';
        vote.started_in_round = letter == 'b';
    }
    return result;
}

void expect_verdict(Verdict (*judge)(const Votes&), std::initializer_list<const char*> rounds,
                    Result result, Patience wait) {
    for (const char* round : rounds) {
        EXPECT_EQ(judge(votes(round)).result, result) << round;
        EXPECT_EQ(judge(votes(round)).wait, wait) << round;
    }
}

TEST(Vote, AGrantNeedsAMajorityOfOldServersOrAllOfTheYoung) {
    expect_verdict(judge_grant, {"Y", "YYN", "YYy", "YYYFF", "yyy"}, Result::yes,
                   Patience::no_longer);
    expect_verdict(judge_grant, {"YY."}, Result::yes, Patience::briefly);
    expect_verdict(judge_grant, {"N", "NN.", "YYNN", "YNF", "yyN"}, Result::no,
                   Patience::no_longer);
    expect_verdict(judge_grant, {"YN."}, Result::no, Patience::patiently);
    expect_verdict(judge_grant, {"F", "YFF", "NFF", "Yyy", "yyF"}, Result::unknown,
                   Patience::no_longer);
    expect_verdict(judge_grant, {"Y..", "yy.", "YF."}, Result::unknown, Patience::fully);
}

TEST(Vote, ARenewalCountsYoungServersThatAreOlderThanItself) {
    expect_verdict(judge_confirmation, {"YY.", "Yy.", "yyN"}, Result::yes, Patience::no_longer);
    expect_verdict(judge_confirmation, {"NN."}, Result::no, Patience::no_longer);
    expect_verdict(judge_confirmation, {"YbF", "YNF"}, Result::unknown, Patience::no_longer);
    expect_verdict(judge_confirmation, {"Yb.", "YN."}, Result::unknown, Patience::fully);
}

TEST(Vote, AReleaseWaitsForEveryServerThatWorks) {
    expect_verdict(judge_release, {"YY."}, Result::yes, Patience::patiently);
    expect_verdict(judge_release, {"YNN"}, Result::no, Patience::no_longer);
    expect_verdict(judge_release, {"YNF"}, Result::unknown, Patience::no_longer);
}

TEST(Vote, TheSecondRoundIsSkippedOnlyIfEveryGrantCounts) {
    for (const char* round : {"Y", "YYY", "yyy"}) EXPECT_TRUE(is_unanimous(votes(round))) << round;
    for (const char* round : {"YY.", "YYN", "YYy"}) {
        EXPECT_FALSE(is_unanimous(votes(round))) << round;
    }
}

TEST(Vote, ARefusedLoginEndsTheWaitOnlyIfNoMajorityIsLeft) {
    EXPECT_EQ(explain(votes("YAF")).code, Errc::unavailable);
    EXPECT_EQ(explain(votes("YAA")).code, Errc::auth);
    EXPECT_PRED2(contains, explain(votes("YFF")).message,
                 "1 of 3 servers agreed, and 2 are needed");
    EXPECT_PRED2(contains, explain(votes("Yyy")).message, "restart_guard");
}

TEST(Vote, AConflictIsExplainedByTheHoldersRuleAlone) {
    const Failure why = explain(Votes(3, failed({Errc::conflict, "permits=5"})));
    EXPECT_EQ(why.code, Errc::conflict);
    EXPECT_EQ(why.message, "permits=5");
}

TEST(Vote, IsReadFromAScriptsReply) {
    const Vote again = read_vote({array({number(2), number(7), number(9)})});
    EXPECT_TRUE(again.say == Say::yes && again.repeated && again.token == 7 && again.counter == 9);
    const Vote busy = read_vote({array({number(0), number(40), number(3)})});
    EXPECT_TRUE(busy.say == Say::no && busy.changes_in == 40ms && busy.seat == 3);
    EXPECT_FALSE(read_vote({array({number(0), number(-1), number(-1)})}).changes_in);
    EXPECT_EQ(read_vote({array({number(-1), text("permits=2")})}).failure.code, Errc::conflict);

    for (const Reply& nonsense :
         {Reply{}, text("OK"), number(-1), number(token_bound), array({}), array({number(1)}),
          array({number(3), number(1), number(1)}), array({number(1), number(9), number(7)})}) {
        EXPECT_EQ(read_vote({nonsense}).failure.code, Errc::protocol) << wire_of(nonsense);
    }
}

TEST(Vote, TokensRiseWhicheverMajorityGrantsAndWhateverItsClocksSay) {
    Dice dice;
    for (std::size_t servers = 1; servers <= 7; ++servers) {
        std::vector<std::uint64_t> counters(servers);
        std::uint64_t last = 0;
        for (int grant = 0; grant < 1000; ++grant) {
            const std::size_t absent = dice.below(servers - majority_of(servers) + 1);
            const std::size_t first = dice.below(servers);
            Votes round(servers);
            for (std::size_t i = absent; i < servers; ++i) {
                const std::size_t server = (first + i) % servers;
                counters[server] += 1 + (dice.below(4) == 0 ? dice.below(1000) : 0);
                round[server].say = Say::yes;
                round[server].token = round[server].counter = counters[server];
            }
            const std::uint64_t token = choose_token(round);
            ASSERT_GT(token, std::exchange(last, token));
            if (is_unanimous(round)) {
                ASSERT_GE(stored_token(round), token);
                continue;
            }
            for (std::size_t i = 0; i < majority_of(servers); ++i) {
                std::uint64_t& counter = counters[(first + absent + i) % servers];
                counter = std::max(counter, token);
            }
        }
    }
}

TEST(Vote, TheSeatMostOfferedIsTakenIfItCanWin) {
    Votes round = votes("NNNNN");
    round[0].seat = 1;
    round[1].seat = 2;
    EXPECT_FALSE(offered_seat(round));
    round[2].seat = 2;
    EXPECT_TRUE(offered_seat(round) == 2);
}

TEST(Vote, AnOfferedSeatWaitsForTheAnswersThatCouldMakeItWin) {
    Votes round = votes("NNN..");
    EXPECT_EQ(judge_grant(round).wait, Verdict::Wait::no_longer);
    round[0].seat = 1;
    EXPECT_FALSE(offered_seat(round));
    EXPECT_EQ(judge_grant(round).wait, Verdict::Wait::patiently);
}

// Timing

TEST(Timing, ALeaseLosesOnePercentAndTwoMilliseconds) {
    EXPECT_EQ(valid_until(Time{5s}, 30s), Time{34'698ms});
}

TEST(Timing, AnExtensionCoversItsDriftAndARenewalIsDueByAThird) {
    Dice dice;
    for (int i = 0; i < 10'000; ++i) {
        const Time sent{Duration{dice.below(1ULL << 55U)}};
        const Duration lease = 10ms + Duration{dice.below(1ULL << (20 + dice.below(32)))};
        ASSERT_GE(valid_until(sent, with_drift(lease)), sent + lease);
        ASSERT_LE(next_renewal(sent, lease), sent + lease / 3);
        ASSERT_GE(next_renewal(sent, lease), sent + lease / 3 - lease / 100);
    }
}

TEST(Timing, PausesDoubleUpToTheLongest) {
    EXPECT_EQ(doubled(10ms, 1, 1s), 10ms);
    EXPECT_EQ(doubled(10ms, 4, 1s), 80ms);
    EXPECT_EQ(doubled(10ms, UINT32_MAX, 1s), 1s);
}

// Slots

TEST(Slot, IsThatOfTheFirstHashTagOrTheWholeKey) {
    EXPECT_EQ(slot_of("123456789"), 0x31c3);  // The check value of CRC-16/XMODEM.
    EXPECT_EQ(slot_of("lock:{123456789}x"), 0x31c3);
    for (const auto& [key, part] :
         Cases{{"{a}{b}", "a"}, {"{{a}}", "{a"}, {"a{}{b}", "a{}{b}"}, {"}{", "}{"}, {"", ""}}) {
        EXPECT_EQ(hashed_part(key), part) << key;
    }
}

TEST(Slot, HasTheSmallestNumberInItAsItsTag) {
    EXPECT_EQ(tag_of(0), 3560U);
    for (std::uint16_t slot = 0; slot < slot_count; ++slot) {
        ASSERT_EQ(slot_of(std::to_string(tag_of(slot))), slot);
    }
    for (std::uint32_t tag = 0; tag < 110'000; ++tag) {
        ASSERT_LE(tag_of(slot_of(std::to_string(tag))), tag);
    }
}

TEST(SlotMap, LeavesOutRangesThatMakeNoSense) {
    const auto node = [](const char* host, int port) { return array({text(host), number(port)}); };
    const Reply map = array({
        array({number(5), number(16'383), node("", 2), node("replica", 3)}),
        array({number(0), number(16'384), node("a", 1)}),
        array({number(-1), number(4), node("a", 1)}),
        array({number(4), number(3), node("a", 1)}),
        array({number(0), number(4), node("?", 1), node("replica", 3)}),
        array({number(0), number(4), node("a", 65'536)}),
        text("junk"),
    });
    const std::vector<SlotRange> ranges = read_slot_map(map, {"asked", 1});
    ASSERT_EQ(ranges.size(), 1U);
    EXPECT_TRUE(ranges[0].first == 5 && ranges[0].last == 16'383);
    EXPECT_EQ(Location({{}, ranges[0].servers}).label(), "asked:2,replica:3");
}

TEST(SlotMap, ReadsRedirections) {
    for (const auto& [reply, meaning] : Cases{{"MOVED 1 a:2", "moved a:2"},
                                              {"ASK 1 ::1:2", "ask [::1]:2"},
                                              {"MOVED 1 :2", "moved asked:2"},
                                              {"MOVED 1 ?:2", ""},
                                              {"MOVED 1 a:0", ""},
                                              {"MOVED ", ""},
                                              {"ERR a:2", ""}}) {
        const auto way = read_redirect(reply, {"asked", 1});
        EXPECT_EQ(way ? (way->permanent ? "moved " : "ask ") + way->to.label() : "", meaning);
    }
}

// The handshake and errors

TEST(Handshake, LogsInAndLearnsWhatTheServerIs) {
    Handshake handshake{{"me", "a b\r\n"}, 2};
    EXPECT_EQ(handshake.commands(), wire_of(array({text("AUTH"), text("me"), text("a b\r\n")})) +
                                        wire_of(array({text("HELLO"), text("2")})) +
                                        wire_of(array({text("SELECT"), text("2")})) +
                                        wire_of(array({text("INFO")})));
    for (const Reply& reply : {text("OK"),
                               array({text("version"), text("7.2.4"), text("mode"),
                                      text("standalone"), text("role"), text("replica")}),
                               text("OK"), text("# Server\r\nuptime_in_seconds:31\r\n")}) {
        ASSERT_FALSE(handshake.finished());
        EXPECT_FALSE(handshake.read(reply));
    }
    EXPECT_TRUE(handshake.finished());
    const ServerInfo& server = handshake.server();
    EXPECT_TRUE(server.replica && server.mode == "standalone");
    EXPECT_TRUE(server.uptime() == 30s);
}

TEST(Handshake, DoesWithoutHelloAndInfo) {
    Handshake handshake{{}, 0};
    EXPECT_FALSE(handshake.read(error("ERR unknown command 'HELLO'")));
    EXPECT_FALSE(handshake.read(error("NOPERM this user has no permissions to run 'info'")));
    EXPECT_TRUE(handshake.finished());
    EXPECT_FALSE(handshake.server().uptime());
}

TEST(Handshake, FailsWithTheCauseAndWithoutThePassword) {
    const auto first = [](const char* password, const Reply& reply) {
        return Handshake{{"", password}, 0}.read(reply).value();
    };
    const Failure echoed = first("secret", error("ERR unknown command AUTH secret"));
    EXPECT_EQ(echoed.code, Errc::auth);
    EXPECT_FALSE(contains(echoed.message, "secret"));
    EXPECT_EQ(first("", error("NOAUTH Authentication required")).code, Errc::auth);
    EXPECT_EQ(first("", error("LOADING")).code, Errc::unavailable);
    EXPECT_EQ(first("", number(1)).code, Errc::protocol);
}

TEST(ServerError, SaysWhetherToRetryAndWhetherTheCommandMayHaveRun) {
    struct Case {
        const char* reply;
        Errc code;
        Effect effect;
    };
    for (const auto& [reply, code, effect] : std::initializer_list<Case>{
             {"WRONGPASS invalid", Errc::auth, Effect::none},
             {"NOPERM no permissions", Errc::auth, Effect::none},
             {"ERR ACL failure in script", Errc::auth, Effect::unknown},
             {"ERR Error running script: -READONLY You can't", Errc::unavailable, Effect::none},
             {"LOADING the dataset", Errc::unavailable, Effect::none},
             {"ERR CROSSSLOT Keys in request", Errc::unavailable, Effect::none},
             {"CLUSTERDOWN", Errc::unavailable, Effect::none},
             {"ERR max number of clients reached", Errc::unavailable, Effect::none},
             {"NOREPLICAS Not enough", Errc::unavailable, Effect::unknown},
             {"ERR Error running script: -OOM command", Errc::server, Effect::unknown},
             {"MISCONF cannot persist", Errc::server, Effect::unknown},
         }) {
        EXPECT_EQ(classify_error(reply).code, code) << reply;
        EXPECT_EQ(classify_error(reply).effect, effect) << reply;
    }
}

TEST(ServerError, IsQuotedShortPrintableAndWithoutArguments) {
    EXPECT_PRED2(contains, classify_error("ERR \x1b[2J").message, "ERR \\x1b[2J");
    EXPECT_LT(classify_error(std::string(100'000, 'a')).message.size(), 300U);
    const Failure unknown = classify_error("ERR unknown command, with args beginning with: owner");
    EXPECT_FALSE(contains(unknown.message, "owner"));
}

TEST(ServerError, NamesWhatToChange) {
    EXPECT_EQ(classify_error("NOAUTH HELLO must be called with the client authenticated").message,
              "a login is needed (NOAUTH); give a user and password");
    EXPECT_PRED2(contains, classify_error("NOREPLICAS Not enough").message,
                 "min-replicas-to-write");
}

TEST(ServerError, NamesTheCommandThatScriptsMayNotCall) {
    const std::string script = "redis.call('GET', lock)\nlocal time = redis.call('TIME')\n";
    const std::string refusal = "ERR This Redis command is not allowed from script";
    EXPECT_PRED2(contains,
                 classify_error(refusal + " script: 5a, on @user_script:2.", script).message,
                 "locks need TIME in scripts");
    EXPECT_PRED2(contains, classify_error(refusal, script).message, "probably TIME");
}

// Diagnosis

/// The persistence findings, as o(k), w(arning) or e(rror), on a guarded quorum whose members are
/// O(ld), Y(oung) or D(own).
std::string persistence_of(std::string_view members) {
    std::vector<Examination> servers;
    for (const char member : members) {
        Examination& server = servers.emplace_back();
        server.round_trip = 1ms;
        if (member == 'D') {
            server.failure = Failure{Errc::unavailable, "down"};
        } else {
            server.info.details = "# Server\r\naof_enabled:0\r\nuptime_in_seconds:";
            server.info.details += member == 'Y' ? "30\r\n" : "32\r\n";
        }
    }
    std::string letters;
    for (const Finding& finding : judge(servers, {"lock:", 0, true, 30s})) {
        if (finding.check != "persistence") continue;
        const bool ok = finding.severity == Severity::ok;
        letters += ok ? 'o' : (finding.severity == Severity::warning ? 'w' : 'e');
    }
    return letters;
}

TEST(Diagnosis, SaysWhenTheRestartGuardBarsVotesOrCoversNothing) {
    for (const auto& [members, findings] : Cases{
             {"OOO", "ooo"},
             {"YYY", "ooo"},
             {"OOY", "oow"},
             {"OYY", "owwe"},
             {"OYD", "owe"},
             {"YYD", "wwe"},
             {"ODD", "o"},
             {"O", "w"},
             {"Y", "w"},
         }) {
        EXPECT_EQ(persistence_of(members), findings) << members;
    }
}

}  // namespace
}  // namespace redlock::detail
