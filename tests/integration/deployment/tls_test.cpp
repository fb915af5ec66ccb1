#include <cstdio>
#include <cstdlib>

#include "exercise.hpp"
#include "support/certificates.hpp"

namespace redlock::test {
namespace {

ServerOptions presenting(const KeyPair& pair) {
    return {{"tls-cert-file " + pair.cert_file, "tls-key-file " + pair.key_file}, true};
}

testing::AssertionResult is_refused(const std::string& url, const ClientOptions& options,
                                    const std::string& cause) {
    return fails_with(Errc::tls, cause, [&] { take(Client{url, options}.mutex("job")); });
}

class Tls : public testing::Test {
protected:
    Tls() { options.tls.ca_file = certificates().authority.cert_file; }

    bool works(const std::string& url) const { return is_free(Client{url, options}.mutex("job")); }

    ClientOptions options = patient();
};

TEST_F(Tls, AnOwnAuthorityIsTrustedByAddressAndByName) {
    const Server server{{{}, true}};
    EXPECT_TRUE(works(server.url()));
    EXPECT_TRUE(works("rediss://localhost:" + std::to_string(server.port())));
}

TEST_F(Tls, TheSystemsTrustIsTheDefault) {
    const Server server{{{}, true}};
    options.tls = {};
    EXPECT_TRUE(is_refused(server.url(), options, "certificate"));
    ::setenv("SSL_CERT_FILE", certificates().authority.cert_file.c_str(), 1);
    EXPECT_TRUE(works(server.url()));
    options.tls.ca_file = certificates().stranger.cert_file;
    EXPECT_TRUE(is_refused(server.url(), options, "certificate")) << "ca_file replaces it";
    ::unsetenv("SSL_CERT_FILE");
}

TEST_F(Tls, AStrangersCertificateIsRefusedUnlessVerifyingIsOff) {
    const Server server{presenting(certificates().stranger)};
    EXPECT_TRUE(is_refused(server.url(), options, server.address()));
    EXPECT_TRUE(server.keys().empty());
    EXPECT_TRUE(is_refused(server.url() + "?ssl_check_hostname=false", options, "certificate"));
    EXPECT_TRUE(works(server.url() + "?ssl_cert_reqs=none"));
    options.tls.verify = false;
    EXPECT_TRUE(works(server.url()));
}

TEST_F(Tls, ACertificateForAnotherNameIsRefused) {
    const Server server{presenting(certificates().named)};
    EXPECT_TRUE(is_refused(server.url(), options, "mismatch"));
    EXPECT_TRUE(
        is_refused("rediss://localhost:" + std::to_string(server.port()), options, "mismatch"));
    EXPECT_TRUE(is_refused(server.url() + "?server_name=other.test", options, "mismatch"));
    EXPECT_TRUE(works(server.url() + "?server_name=redis.test"));
    EXPECT_TRUE(works(server.url() + "?server_name=redis.test."));
}

TEST_F(Tls, TheNameIsSentInTheHelloAndNothingElseIsReadable) {
    const Server server{presenting(certificates().named)};
    std::string wire;
    {
        Proxy proxy{server.port()};
        proxy.filter(Flow::requests, [&](const std::string& chunk) {
            wire += chunk;
            return true;
        });
        options.tls.server_name = "redis.test";
        EXPECT_TRUE(works("rediss://" + proxy.address()));
    }
    EXPECT_TRUE(contains(wire, "redis.test"));
    EXPECT_FALSE(contains(wire, job_key));
}

TEST_F(Tls, AClientCertificateIsPresented) {
    const Server server{{{"tls-auth-clients yes"}, true}};
    const auto& pair = certificates().client;
    EXPECT_TRUE(is_refused(server.url(), options, "cert_file"));
    EXPECT_TRUE(
        works(server.url() + "?cert_file=" + pair.cert_file + "&key_file=" + pair.key_file));

    const TempDir directory;
    options.tls.cert_file = directory.file("both.pem");
    write_file(options.tls.cert_file, read_file(pair.cert_file) + read_file(pair.key_file));
    EXPECT_TRUE(works(server.url()));
}

TEST_F(Tls, AFileThatCannotBeUsedIsNamed) {
    const Server server{{{}, true}};
    const TempDir empty;
    const auto missing = empty.file("missing.pem");
    EXPECT_TRUE(is_refused(server.url() + "?ca_file=" + missing, options, missing));
    EXPECT_TRUE(is_refused(server.url() + "?cert_file=" + missing, options, missing));
    options.tls.cert_file = certificates().client.cert_file;
    options.tls.key_file = certificates().stranger.key_file;
    EXPECT_TRUE(is_refused(server.url(), options, "key_file"));
}

TEST_F(Tls, RenewedFilesServeTheNextConnection) {
    const Server server{{{"tls-auth-clients yes"}, true}};
    const TempDir directory;
    options.tls = {directory.file("ca"), directory.file("cert"), directory.file("key")};
    const auto install = [](const std::string& from, const std::string& to) {
        write_file(to + ".new", read_file(from));
        ASSERT_EQ(std::rename((to + ".new").c_str(), to.c_str()), 0);
    };
    install(certificates().authority.cert_file, options.tls.ca_file);
    install(certificates().client.cert_file, options.tls.cert_file);
    install(certificates().client.key_file, options.tls.key_file);
    const auto mutex = Client{server.url(), options}.mutex("job");
    EXPECT_TRUE(is_free(mutex));

    const KeyPair& renewed = certificates().stranger;
    install(renewed.cert_file, options.tls.cert_file);
    server.kill_connections();
    EXPECT_TRUE(is_free(mutex)) << "a renewal that is half done leaves the old files in use";

    install(renewed.key_file, options.tls.key_file);
    install(renewed.cert_file, options.tls.ca_file);
    // The server now wants the new client certificate, and the client no longer trusts the server.
    server.command({"CONFIG", "SET", "tls-ca-cert-file", renewed.cert_file});
    server.kill_connections();
    EXPECT_TRUE(fails_with(Errc::tls, "certificate was refused", [&] { take(mutex); }));
    write_file(options.tls.ca_file, read_file(certificates().authority.cert_file));
    EXPECT_TRUE(eventually([&] { return error_of([&] { take(mutex); }) == Errc{}; }));
}

TEST_F(Tls, HalfAChangeOfKeyTypeLeavesTheOldPairInUse) {
    const TempDir directory;
    options.tls.cert_file = directory.file("cert");
    options.tls.key_file = directory.file("key");
    const KeyPair& authority = certificates().authority;
    auto issue = split("openssl req -x509 -days 2 -nodes -newkey rsa:2048 -subj /CN=old", ' ');
    issue.insert(issue.end(), {"-out", options.tls.cert_file, "-keyout", options.tls.key_file,
                               "-CA", authority.cert_file, "-CAkey", authority.key_file});
    ASSERT_EQ(run(issue, {{}, true}).status, 0);
    const Server server{{{"tls-auth-clients yes"}, true}};
    const auto mutex = Client{server.url(), options}.mutex("job");
    EXPECT_TRUE(is_free(mutex));

    write_file(options.tls.cert_file, read_file(certificates().client.cert_file));
    server.kill_connections();
    EXPECT_EQ(take(mutex).release(), ReleaseStatus::released);
    EXPECT_TRUE(is_refused(server.url(), options, "key_file"));
}

// OpenSSL reads its configuration once, so each case needs a process of its own.
TEST_F(Tls, TheHostsLeastVersionIsNotLowered) {
    if (const char* url = std::getenv("REDLOCK_TEST_TLS_URL")) {
        std::fputs(error_of([&] {
                       Client{url, options}.ping();
                   }) == Errc::tls
                       ? "was refused"
                       : "was taken",
                   stdout);
        return;
    }
    const Server server{{{"tls-protocols TLSv1.2"}, true}};
    const TempDir directory;
    const auto outcome_with = [&](const std::string& least) {
        write_file(directory.file("conf"),
                   "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\n"
                   "MinProtocol = " +
                       least + "\n");
        return run({testing::internal::GetArgvs().at(0), "--gtest_filter=*IsNotLowered"},
                   {{"OPENSSL_CONF=" + directory.file("conf"),
                     "REDLOCK_TEST_TLS_URL=" + server.url() + "?ca_file=" + options.tls.ca_file},
                    true})
            .output;
    };
    EXPECT_TRUE(mentions(outcome_with("TLSv1.2"), "was taken"));
    EXPECT_TRUE(mentions(outcome_with("TLSv1.3"), "was refused"));
}

TEST_F(Tls, AzuresConnectionStringLogsInOverIt) {
    const Server server{{{"requirepass a+b/c9="}, true}};
    EXPECT_TRUE(works(server.address() + ",password=a+b/c9=,ssl=True,abortConnect=False"));
}

TEST_F(Tls, TheWrongSchemeForAPortIsAnErrorThatNamesIt) {
    const Server plain;
    const Server secure{{{}, true}};
    options.connect_timeout = 500ms;
    for (const auto& url : {"rediss://" + plain.address(), "redis://" + secure.address()}) {
        const auto error = thrown_by([&] { Client{url, options}.ping(); });
        EXPECT_TRUE(mentions(error.what(), url.substr(url.find("127"))));
    }
}

TEST_F(Tls, AdviceOnTheKindOfUrlKeepsIt) {
    const auto advises = [&](const std::string& url, const std::string& advice) {
        return fails_with(Errc::misconfigured, advice, [&] { Client{url, options}.ping(); });
    };
    const Server single{{{}, true}};
    const Server sentinel{{{}, true, true}};
    const Server node{{{"cluster-enabled yes"}, true}};
    EXPECT_TRUE(advises(node.url(), "use rediss+cluster://"));
    EXPECT_TRUE(advises(sentinel.address() + "?tls=true", "use rediss+sentinel://"));
    EXPECT_TRUE(advises("rediss+cluster://" + single.address(), "use rediss://"));
    EXPECT_TRUE(advises("rediss+sentinel://" + single.address() + "/main", "use rediss://"));
}

TEST_F(Tls, ASlowHandshakeFailsItsCallButIsNotStartedAgain) {
    const Server server{{{}, true}};
    Proxy proxy{server.port()};
    proxy.hold(Flow::replies);
    options.connect_timeout = 1s;
    const Client client{"rediss://" + proxy.address(), options};
    EXPECT_TRUE(fails_with(Errc::unavailable, "no answer", [&] { is_free(client.mutex("job")); }));
    proxy.pass();
    EXPECT_TRUE(take(client.mutex("job")).held());
    EXPECT_EQ(proxy.accepted(), 1U);
}

TEST_F(Tls, ALeaseOutlivesItsConnection) {
    const auto redis = Deployment::start(Topology::tls);
    const auto lease = take(redis->client(patient()).mutex("job", renewed(3s)));
    redis->kill_connections();
    EXPECT_TRUE(is_renewed(lease.view()));
}

class TlsOnEveryLink : public testing::TestWithParam<Topology> {};

TEST_P(TlsOnEveryLink, CarriesEveryKindAndIsVerified) {
    const auto redis = Deployment::start(GetParam(), {{}, true});
    use_every_kind(redis->client(patient()), redis->client(patient()));

    auto options = patient();
    options.tls.server_name = "other.test";
    EXPECT_TRUE(
        fails_with(Errc::tls, "mismatch", [&] { take(redis->client(options).mutex("job")); }));
}

REDLOCK_INSTANTIATE(TlsOnEveryLink,
                    testing::Values(Topology::quorum, Topology::sentinel, Topology::cluster));

}  // namespace
}  // namespace redlock::test
