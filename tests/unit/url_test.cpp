#include <gtest/gtest.h>

#include "client/url.hpp"
#include "io/tls.hpp"
#include "unit/inputs.hpp"

namespace redlock::detail::inputs {
namespace {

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

}  // namespace
}  // namespace redlock::detail::inputs
