// A server that is also a cache, and fills up.

#include "stage.hpp"

namespace redlock::test {
namespace {

class Eviction : public Stage {
protected:
    void limit_memory(const std::string& policy) const {
        for (const Server* owner : redis->owners(key)) {
            const auto limit = std::stoll(owner->info("used_memory")) + (8 << 20);
            owner->command({"CONFIG", "SET", "maxmemory-policy", policy});
            owner->command({"CONFIG", "SET", "maxmemory", std::to_string(limit)});
        }
    }
    /// Writes to the cache until the lock's key has been evicted.
    void fill_until_evicted(const std::string& name) const {
        const std::string value(100'000, 'x');
        for (const Server* owner : redis->owners(key)) {
            Admin admin = owner->admin();
            for (int i = 0; admin.command({"EXISTS", "lock:" + name}).integer == 1; ++i) {
                ASSERT_LT(i, 20'000);
                admin.command({"SET", "cache:{stage}" + std::to_string(i), value, "EX", "86400"});
            }
        }
    }
    void empty_the_cache() const {
        for (const Server* owner : redis->owners(key)) {
            Admin admin = owner->admin();
            for (const std::string& entry : owner->keys("cache:*")) admin.command({"DEL", entry});
        }
    }
};

TEST_P(Eviction, AdmitsNoSecondHolderAndNoSecondRun) {
    limit_memory("volatile-ttl");
    const Client rival = new_rival();
    const OnceFor job = rival.once_for("{stage}job", 1h);
    EXPECT_EQ(take(job).release(), ReleaseStatus::released);
    const Lease lease = take(holder.mutex("{stage}a", lasting()));
    const Mutex wanted = rival.mutex("{stage}a");
    EXPECT_FALSE(is_free(wanted)) << "a server with room goes on working";

    fill_until_evicted("{stage}job");
    EXPECT_TRUE(fails_with(Errc::server, "allow_eviction", [&] { is_free(wanted); }));
    EXPECT_TRUE(fails_with(Errc::server, "noeviction", [&] { is_free(job); }));
    EXPECT_TRUE(fails_with(Errc::server, "allow_eviction", [&] { rival.ping(); }));

    // By the time that it grants again, the holder has its key back, or has been told.
    empty_the_cache();
    wait_for("a grant", [&] { return error_of([&] { take(rival.mutex("{stage}b")); }) == Errc{}; });
    const Lease second = wanted.try_acquire();
    EXPECT_NE(second.held(), lease.held());
}

TEST_P(Eviction, MayBeAllowed) {
    limit_memory("volatile-ttl");
    ClientOptions options = options_of("rival");
    options.allow_eviction = true;
    const Client bold = client(options);
    take(bold.once_for("{stage}job", 1h));
    fill_until_evicted("{stage}job");
    bold.ping();
    EXPECT_TRUE(is_free(bold.mutex("{stage}a")));
}

INSTANTIATE_TEST_SUITE_P(, Eviction,
                         testing::Values(Setting{Topology::single}, Setting{Topology::quorum},
                                         Setting{Topology::sentinel}, Setting{Topology::cluster}),
                         setting_name);

void evict_briefly(const Server& server) {
    server.command({"CONFIG", "SET", "maxmemory", "1"});
    wait_for("the eviction", [&] { return server.info("evicted_keys") != "0"; });
    server.command({"CONFIG", "SET", "maxmemory", "100mb"});
}

// The server has room again at once, so only its count of evictions shows what has happened.
TEST(BriefEviction, IsSeenByTheVeryNextAcquire) {
    const Server server{{{"maxmemory 100mb", "maxmemory-policy volatile-lru"}}};
    const Lease lease = take(Client{server.url(), patient()}.mutex("a", lasting()));
    const Mutex wanted = Client{server.url(), patient()}.mutex("a");
    EXPECT_FALSE(is_free(wanted));
    // The counter moves past the holder's last confirmation.
    take(Client{server.url(), patient()}.mutex("unrelated"));
    evict_briefly(server);
    EXPECT_TRUE(fails_with(Errc::unavailable, "allow_eviction", [&] { is_free(wanted); }));
    EXPECT_TRUE(
        eventually([&] { return error_of([&] { EXPECT_FALSE(is_free(wanted)); }) == Errc{}; }));
    EXPECT_TRUE(lease.held());
}

TEST(BriefEviction, DoesNotUndoAForcedRelease) {
    const Server server{{{"maxmemory 100mb", "maxmemory-policy volatile-ttl"}}};
    const Leash leash;
    const Client operator_client{server.url(), patient()};
    const Lease lease = take(Client{server.url(), leash.on(patient())}.mutex("a", lasting()));
    leash.pull();
    server.kill_connections();
    ASSERT_TRUE(operator_client.force_release("a"));
    server.command({"SET", "cached", "x", "EX", "600"});
    evict_briefly(server);
    leash.let_go();
    EXPECT_TRUE(eventually([&] { return !lease.held(); }));
}

}  // namespace
}  // namespace redlock::test
