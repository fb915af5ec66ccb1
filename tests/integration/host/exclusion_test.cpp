#include <cerrno>

#include "fixture.hpp"
#include "support/certificates.hpp"

// Ways in which the surroundings of the lock protocol could let a second holder in.

namespace redlock::test {
namespace {

using FailedSend = OnTestOs;

TEST_F(FailedSend, ShiftsNoReplyToAnotherRequest) {
    const Server server;
    server.command({"SET", "lock:taken", "another holder"});
    const Client client{server.url()};
    // The server must know the scripts, or NOSCRIPT would put the replies right again.
    ASSERT_TRUE(is_free(client.mutex("free")));
    ASSERT_FALSE(client.mutex("taken").try_acquire_for(10ms).held());
    for (const int error : {ENOBUFS, ENOMEM, EPERM, EAGAIN, EINTR}) {
        SCOPED_TRACE(error);
        os.fail_next_send(error);
        const PendingAcquire pending =
            client.mutex("taken").async_acquire(patience, [](AcquireResult result) {
                if (!result.error()) ADD_FAILURE() << "the wait for a held lock has ended";
            });
        ASSERT_TRUE(eventually([&] { return os.send_has_failed(); }));
        EXPECT_TRUE(client.mutex("free").try_acquire_for(patience).held());
        EXPECT_FALSE(is_free(client.mutex("taken")));
    }
}

/// A pool that would neither renew its name nor give it up while a test runs.
class ForcedRelease : public testing::TestWithParam<Topology> {
protected:
    void SetUp() override {
        servers.reset();
        ASSERT_EQ(pool.warm({"job"}), 1U);
        ASSERT_TRUE(eventually([&] { return pool_listens(); }));
        // Joining the channel makes the pool check its key once, which must not be what tells it.
        ASSERT_TRUE(eventually([&] { return servers_are_left_alone(); }));
    }

    void expect_pool_gives_way() const {
        EXPECT_TRUE(eventually([&] { return pool.size() == 0; }));
        const Lease next = servers.client().mutex("job").try_acquire_for(patience);
        EXPECT_TRUE(next.held());
        EXPECT_FALSE(is_free(pool.mutex("job")));
    }

    Deployment& servers = Deployment::shared(GetParam());
    const LockPool pool = servers.client().pool({10, 1h, 1h, renewed(1h)});

private:
    /// The rows of CLIENT LIST for the connections of clients, on each server that has the key.
    std::vector<std::string> connections(const char* type) const {
        std::vector<std::string> rows;
        for (const Server* server : servers.owners("lock:job")) {
            for (auto& row : split(server->command({"CLIENT", "LIST", "TYPE", type}).text, '\n')) {
                if (!contains(row, "user=admin")) rows.push_back(std::move(row));
            }
        }
        return rows;
    }
    bool pool_listens() const {
        return connections("pubsub").size() == servers.owners("lock:job").size();
    }
    bool servers_are_left_alone() const {
        const auto rows = connections("normal");
        return std::all_of(rows.begin(), rows.end(), [](const std::string& row) {
            return !contains(row, " idle=0 ") || !contains(row, "cmd=eval");
        });
    }
};

TEST_P(ForcedRelease, EndsTheGrantsOfAnotherClientsPool) {
    EXPECT_TRUE(servers.client().force_release("job"));
    expect_pool_gives_way();
}

TEST_P(ForcedRelease, DoesSoIfTheMessageIsLostWithTheSubscription) {
    // The key goes everywhere first, or the pool's check would refill a quorum server by server.
    const auto owners = servers.owners("lock:job");
    for (const Server* server : owners) server->command({"DEL", "lock:job"});
    for (const Server* server : owners) server->command({"CLIENT", "KILL", "TYPE", "pubsub"});
    expect_pool_gives_way();
}

REDLOCK_INSTANTIATE(ForcedRelease,
                    testing::Values(Topology::single, Topology::quorum, Topology::cluster));

TEST(QuorumTls, EachUrlHasItsOwnTrustCertificateAndName) {
    if (!tls_is_built()) GTEST_SKIP() << "built without TLS";
    const Certificates& files = certificates();
    const auto showing = [](const KeyPair& pair) {
        return ServerOptions{{"tls-cert-file " + pair.cert_file, "tls-key-file " + pair.key_file},
                             true};
    };
    const Server self_signed{showing(files.stranger)};
    const Server named{showing(files.named)};
    const Server demanding{{{"tls-auth-clients yes"}, true}};
    const Server untrusted{showing(files.stranger)};
    const Server plain;
    const std::string trust = "?ca_file=" + files.authority.cert_file;
    const Client client =
        Client::quorum({self_signed.url() + "?ca_file=" + files.stranger.cert_file,
                        named.url() + trust + "&server_name=redis.test",
                        demanding.url() + trust + "&cert_file=" + files.client.cert_file +
                            "&key_file=" + files.client.key_file,
                        untrusted.url() + trust, plain.url()},
                       Deployment::client_options());

    for (const std::string name : {"first", "reconnected"}) {
        const Lease lease = client.mutex(name, renewed(3s)).acquire();
        for (const Server* server : {&self_signed, &named, &demanding, &plain}) {
            ASSERT_TRUE(eventually([&] { return !server->keys("lock:" + name).empty(); }))
                << name << " on " << server->url();
            server->kill_connections();
        }
    }
    EXPECT_TRUE(untrusted.keys().empty());
}

}  // namespace
}  // namespace redlock::test
