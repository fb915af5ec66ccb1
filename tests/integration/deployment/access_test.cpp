#include <algorithm>
#include <set>

#include "exercise.hpp"

namespace redlock::test {
namespace {

ClientOptions as_locks_user() {
    auto options = patient();
    options.credentials = {"locks", "secret"};
    return options;
}

/// Makes the manual's user the only one that clients can be, with the manual's additions to it.
void confine(const Deployment& redis, const std::vector<std::string>& additions = {}) {
    for (std::size_t i = 0; i < redis.size(); ++i) {
        const auto& server = redis.server(i);
        server.command({"ACL", "SETUSER", "default", "off"});
        server.command(manual_command("ACL SETUSER locks on"));
        for (const auto& addition : additions)
            server.command(manual_command("ACL SETUSER locks " + addition));
    }
}

/// The commands, keys and channels that the servers have denied.
std::set<std::string> denials(const Deployment& redis) {
    std::set<std::string> denied;
    for (std::size_t i = 0; i < redis.size(); ++i) {
        for (const auto& entry : redis.server(i).command({"ACL", "LOG", "128"}).elements) {
            const auto fields = entry.strings();
            denied.insert(*std::next(std::find(fields.begin(), fields.end(), "object")));
        }
    }
    return denied;
}

/// The warnings that a client gives until its first lock is released.
std::vector<Event> warnings_of(const Deployment& redis) {
    std::vector<Event> warnings;
    auto options = patient();
    options.observer = [&](const Event& event) {
        if (event.type == EventType::warning) warnings.push_back(event);
    };
    {
        const auto client = redis.client(options);
        take(client.mutex("job"));
        redis.kill_connections();
        take(client.mutex("job"));
    }
    return warnings;
}

TEST(LeastAcl, AllowsEverythingAndNothingOutsideThePrefix) {
    const auto redis = Deployment::start(Topology::least_acl);
    use_every_kind(redis->client(patient()), redis->client(patient()));

    auto options = patient();
    options.key_prefix = "other:";
    EXPECT_TRUE(fails_with(Errc::auth, "ACL", [&] { take(redis->client(options).mutex("job")); }));
}

TEST(LeastAcl, AWaiterPollsWhereItMayNotListen) {
    const auto redis = Deployment::start(Topology::least_acl);
    auto lease = take(redis->client(patient()).mutex("job"));
    auto waiter = queue_for(redis->client(patient()), "job");
    EXPECT_TRUE(redis->server(0).command({"PUBSUB", "CHANNELS"}).elements.empty());
    lease.release();
    EXPECT_GT(waiter.get().token(), lease.token());
}

class ManualAcl : public testing::TestWithParam<Topology> {};

TEST_P(ManualAcl, WithItsAdditionsNothingIsDenied) {
    const auto redis = Deployment::start(GetParam());
    std::vector<std::string> additions{"&lock:", "&redisson", "+info", "+cluster", "+wait"};
    if (Server::major_version() >= 7) additions.emplace_back("+spublish");
    confine(*redis, additions);
    auto options = as_locks_user();
    options.min_replicas = GetParam() == Topology::quorum ? 0 : 1;
    use_every_kind(redis->client(options), redis->client(options));
    EXPECT_EQ(denials(*redis), std::set<std::string>{});
}

REDLOCK_INSTANTIATE(ManualAcl,
                    testing::Values(Topology::quorum, Topology::sentinel, Topology::cluster));

TEST(Acl, AUserWithoutDangerousCommandsCanDoEverythingWithOrWithoutChannels) {
    for (const std::string channels : {"resetchannels", "resetchannels &lock:*"}) {
        const auto redis = Deployment::start(
            Topology::single, {{"user default off", "user locks on >secret ~lock:* " + channels +
                                                        " +@all -@dangerous"}});
        use_every_kind(redis->client(as_locks_user()), redis->client(as_locks_user()));
    }
}

TEST(Acl, AMissingRightIsAnAuthErrorAndLeavesNoLock) {
    const auto redis = Deployment::start(Topology::single);
    for (const std::string right : {"-eval", "-set", "-time"}) {
        confine(*redis);
        redis->server(0).command({"ACL", "SETUSER", "locks", right});
        EXPECT_TRUE(fails_with(Errc::auth, "ACL", [&] {
            take(redis->client(as_locks_user()).mutex("job"));
        })) << right;
        EXPECT_TRUE(eventually([&] { return redis->lock_keys().empty(); })) << right;
    }
}

TEST(DisabledCommand, EvalServesInPlaceOfEvalsha) {
    for (const std::string config :
         {R"(rename-command EVALSHA "")", "user default on nopass ~* &* +@all -evalsha"}) {
        SCOPED_TRACE(config);
        const auto redis = Deployment::start(Topology::single, {{config}});
        use_every_kind(redis->client(patient()), redis->client(patient()));

        auto lease = take(redis->client(patient()).mutex("job"));
        redis->server(0).command({"CONFIG", "RESETSTAT"});
        for (int i = 0; i < 10; ++i) EXPECT_TRUE(lease.extend(60s));
        if (Server::is_6_0()) continue;  // It does not count errors.
        EXPECT_EQ(redis->server(0).info("total_error_replies"), "0");
    }
}

TEST(DisabledCommand, IsNamedThoughAScriptCalledIt) {
    for (const std::string name : {"TIME", "SET", "GET", "XADD", "HSET"}) {
        SCOPED_TRACE(name);
        const auto contend = [&](const std::string& config) {
            const Server server{{{config}}};
            // Only a free lock gets as far as SET, and only a busy one as far as the queue.
            if (name != "SET") server.command({"LPUSH", job_key, "busy"});
            take(Client{server.url(), patient()}.mutex("job", renewed(200ms)));
        };
        EXPECT_TRUE(fails_with(Errc::server, "need " + name + ",",
                               [&] { contend("rename-command " + name + R"( "")"); }));
        EXPECT_TRUE(fails_with(Errc::auth, "for " + name + " (",
                               [&] { contend("user default on nopass ~* &* +@all -" + name); }));
    }
}

TEST(Credentials, EachServerOfAQuorumGetsItsOwnLogin) {
    const auto redis = Deployment::start(Topology::quorum);
    for (std::size_t i = 0; i < redis->size(); ++i) {
        redis->server(i).command({"CONFIG", "SET", "requirepass", redis->server(i).address()});
    }
    auto options = patient();
    options.credentials_for = [](const std::string& server) { return Credentials{"", server}; };
    EXPECT_EQ(error_of([&] { redis->client(options).ping(); }), Errc{});
}

TEST(Credentials, TheFirstThatIsSetCounts) {
    const Server server{{{"requirepass right"}}};
    const auto logs_in = [&](const std::string& login, const ClientOptions& options) {
        return error_of([&] {
                   Client{"redis://" + login + server.address(), options}.ping();
               }) == Errc{};
    };
    auto options = patient();
    options.credentials = {"", "wrong"};
    EXPECT_TRUE(logs_in(":right@", options));
    options.credentials_provider = [] { return Credentials{"", "right"}; };
    EXPECT_TRUE(logs_in(":wrong@", options));
    options.credentials_for = [](const std::string&) { return Credentials{"", "wrong"}; };
    EXPECT_FALSE(logs_in(":right@", options));
}

TEST(Credentials, AProviderCarriesALeaseOverARotation) {
    const Server server{{{"user default off", "user app on >password0 ~* &* +@all"}}};
    std::atomic<int> generation{0};
    auto options = patient();
    options.credentials = {"ignored", "ignored"};
    options.credentials_provider = [&] {
        return Credentials{"app", "password" + std::to_string(generation)};
    };
    auto lease = take(Client{server.url(), options}.mutex("job", renewed(3s)));

    server.command({"ACL", "SETUSER", "app", "resetpass", ">password1"});
    generation = 1;
    server.kill_connections();
    EXPECT_TRUE(is_renewed(lease.view()));
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
}

TEST(Credentials, AProviderThatFailsIsReportedAndAskedAgain) {
    const Server server{{{"requirepass secret"}}};
    std::atomic<bool> sealed{true};
    auto options = patient();
    options.credentials_provider = [&] {
        if (sealed) throw std::runtime_error{"the vault is sealed"};
        return Credentials{"", "secret"};
    };
    const Client client{server.url(), options};
    EXPECT_TRUE(mentions(thrown_by([&] { client.ping(); }).what(), "credentials_provider"));
    sealed = false;
    EXPECT_TRUE(eventually([&] { return error_of([&] { client.ping(); }) == Errc{}; }));
}

TEST(Warnings, AWellSetServerGivesNone) {
    EXPECT_TRUE(warnings_of(*Deployment::start(Topology::single)).empty());
}

TEST(Warnings, AnEvictionPolicyIsNamedOnce) {
    for (const std::string policy : {"volatile-ttl", "allkeys-lru"}) {
        const auto redis =
            Deployment::start(Topology::single, {{"maxmemory 1gb", "maxmemory-policy " + policy}});
        const auto warnings = warnings_of(*redis);
        ASSERT_EQ(warnings.size(), 1U);
        EXPECT_EQ(warnings[0].server, redis->server(0).address());
        EXPECT_TRUE(mentions(warnings[0].message, policy));
        EXPECT_TRUE(mentions(warnings[0].message, "noeviction"));
    }
}

TEST(Warnings, ADeniedCheckIsNamedOnce) {
    const auto warnings = warnings_of(*Deployment::start(Topology::least_acl));
    ASSERT_EQ(warnings.size(), 1U);
    EXPECT_TRUE(mentions(warnings[0].message, "+info"));
}

}  // namespace
}  // namespace redlock::test
