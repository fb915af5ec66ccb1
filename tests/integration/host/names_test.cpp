#include "fixture.hpp"
#include "redis/name_watch.hpp"

// Host names that move or rotate, and steps of connecting that are slow.

namespace redlock::test {
namespace {

using detail::AddressRule;

/// An `AddressRule` that is asked as often as it wishes. Each letter is an address.
struct RuleDriver {
    RuleDriver() { connect('a', "one"); }

    void connect(char address, const char* server) { rule.on_connected({address}, server, now); }
    /// Gives the space-separated answers round and round. Returns how long it stayed, if it left.
    std::optional<detail::Duration> leaves_after(const std::string& answers) {
        const std::vector<std::string> cycle = split(answers, ' ');
        const detail::Time start = now;
        for (std::size_t turn = 0; now < start + 5min; ++turn) {
            detail::Addresses answer;
            for (const char address : cycle[turn % cycle.size()]) answer.push_back({address});
            if (rule.should_leave(answer, now += rule.interval())) return now - start;
        }
        return std::nullopt;
    }

    AddressRule rule;
    detail::Time now{1h};
};

TEST(AddressRuleTable, LeavesOnceTheNameHasSettledOrHasBeenAwayForLong) {
    const std::optional<detail::Duration> stays;
    const std::vector<std::pair<std::string, std::optional<detail::Duration>>> table{
        {"a", stays},        {"ba", stays},     {"a b c d e f", stays},
        {"b b a", stays},    {"b", 3s},         {"bc cb", 3s},
        {"b c c c", 3500ms}, {"a a b b b", 7s}, {"b c d e f g h", 22s},
        {"b b c", 22s}};
    for (const auto& [answers, expected] : table) {
        EXPECT_EQ(RuleDriver{}.leaves_after(answers), expected) << answers;
    }
}

TEST(AddressRuleTable, FindingTheSameServerElsewhereMakesItPatient) {
    for (const auto& [found, patience_then] : {std::pair{"one", 22s}, std::pair{"two", 3s}}) {
        RuleDriver driver;
        ASSERT_EQ(driver.leaves_after("b"), 3s);
        driver.connect('b', found);
        EXPECT_EQ(driver.leaves_after("c"), patience_then) << found;
    }
}

TEST(AddressRuleTable, ThatPatienceEndsOnceTheNameStaysPut) {
    RuleDriver driver;
    ASSERT_EQ(driver.leaves_after("b"), 3s);
    driver.connect('b', "one");
    ASSERT_EQ(driver.leaves_after("b"), std::nullopt);
    EXPECT_EQ(driver.leaves_after("c"), 3s);
}

using MovingName = OnTestOs;

TEST_F(MovingName, TheHolderOnTheOldServerTakesItsLockToTheNew) {
    const Server old_server;
    const Server new_server{{{"bind 127.0.0.2"}}};
    os.set_name("db.test", {endpoint_of(old_server)});
    const Lease first = Client{"redis://db.test"}.mutex("job", renewed(10min)).acquire();

    os.set_name("db.test", {endpoint_of(new_server, "127.0.0.2")});
    EXPECT_TRUE(eventually([&] { return !new_server.lock_keys().empty(); }));
    EXPECT_TRUE(first.held());
}

TEST_F(MovingName, ARotatingNameCostsNoLeaseAndNoConnection) {
    std::vector<std::string> hosts;
    for (int last = 1; last <= 6; ++last) hosts.push_back("127.0.0." + std::to_string(last));
    const Server server{{{"bind " + join(hosts, " ")}}};
    std::vector<detail::Endpoint> answers(hosts.size());
    std::transform(hosts.begin(), hosts.end(), answers.begin(),
                   [&](const std::string& host) { return endpoint_of(server, host); });
    os.set_name("db.test", answers);
    options.command_timeout = patience;
    const auto outages = count_events(EventType::server_down);
    const Lease lease = Client{"redis://db.test", options}.mutex("job").acquire();

    ASSERT_TRUE(eventually([&] { return os.lookups_of("db.test") > hosts.size() + 1; }));
    EXPECT_TRUE(lease.extend(1min));
    EXPECT_EQ(*outages, 0);
}

TEST_F(MovingName, AResolverThatIsDownCostsNoConnection) {
    const Server server;
    os.set_name("db.test", {endpoint_of(server)});
    const auto outages = count_events(EventType::server_down);
    const Lease lease = Client{"redis://db.test", options}.mutex("job").acquire();

    os.set_name("db.test", {});
    ASSERT_TRUE(eventually([&] { return os.lookups_of("db.test") > 4; }));
    EXPECT_TRUE(lease.extend(1min));
    EXPECT_EQ(*outages, 0);
}

class SlowStep : public OnTestOs {
protected:
    static constexpr auto endless = 10min;
    static constexpr auto short_timeout = 300ms;

    std::vector<std::string> name_quorum() {
        servers = Deployment::start(Topology::quorum);
        std::vector<std::string> urls;
        for (std::size_t i = 0; i < servers->size(); ++i) {
            os.set_name(host(i), {endpoint_of(servers->server(i))});
            urls.push_back("redis://" + host(i));
        }
        return urls;
    }
    std::string name_sentinels() {
        servers = Deployment::start(Topology::sentinel);
        std::vector<std::string> hosts;
        for (std::size_t i = 0; i < 3; ++i) {
            os.set_name(host(i), {endpoint_of(servers->sentinel(i))});
            hosts.push_back(host(i) + ":26379");
        }
        return "redis+sentinel://" + join(hosts, ",") + "/main";
    }
    void set_lookup_times(detail::Duration time) {
        for (std::size_t i = 0; i < 5; ++i) os.set_lookup_time(host(i), time);
    }
    /// Every lookup is slower than `connect_timeout`.
    void expect_slow_lookups_are_named_and_used(const Client& client) {
        set_lookup_times(endless);
        EXPECT_TRUE(fails_with(Errc::unavailable, "the lookup of its host name (DNS)",
                               [&] { is_free(client.mutex("job")); }));
        set_lookup_times(2 * short_timeout);
        EXPECT_TRUE(client.mutex("job").try_acquire_for(patience).held());
    }

    static std::string host(std::size_t index) { return "db" + std::to_string(index) + ".test"; }

    std::unique_ptr<Deployment> servers;
};

TEST_F(SlowStep, OneLookupHoldsUpNoOtherServerOfAQuorum) {
    const Client client = Client::quorum(name_quorum(), options);
    const Lease lease = client.mutex("job", renewed(3s)).acquire();
    for (const Server* server : servers->masters()) {
        wait_for("each server to have it", [&] { return !server->keys("lock:job").empty(); });
    }

    os.set_lookup_time(host(0), endless);
    const auto lookups_before = os.lookups_of(host(0));
    servers->kill_connections();
    EXPECT_TRUE(outlives_its_deadline(lease));
    EXPECT_TRUE(client.mutex("other").try_acquire_for(patience).held());
    EXPECT_LE(os.lookups_of(host(0)), lookups_before + 2) << "lookups pile up";

    os.set_lookup_time(host(0), 0s);
    EXPECT_TRUE(eventually([&] { return !servers->server(0).keys("lock:job").empty(); }));
}

TEST_F(SlowStep, OneLookupHoldsUpNoOtherSentinel) {
    options.connect_timeout = short_timeout;
    const Client client{name_sentinels(), options};
    os.set_lookup_time(host(0), endless);
    EXPECT_TRUE(client.mutex("job").try_acquire_for(patience).held());
    EXPECT_TRUE(eventually([&] { return os.lookups_of(host(0)) == 1; })) << os.lookups_of(host(0));
}

TEST_F(SlowStep, ALookupIsNamedAndItsAnswerUsed) {
    options.connect_timeout = short_timeout;
    const std::vector<std::string> urls = name_quorum();
    expect_slow_lookups_are_named_and_used(Client{urls[0], options});
    expect_slow_lookups_are_named_and_used(Client::quorum(urls, options));
}

TEST_F(SlowStep, TheLookupsOfSentinelsAreNamedAndTheirAnswersUsed) {
    options.connect_timeout = short_timeout;
    expect_slow_lookups_are_named_and_used(Client{name_sentinels(), options});
}

TEST_F(SlowStep, AProviderIsNamedAndItsAnswerUsed) {
    for (const Topology topology : {Topology::single, Topology::quorum, Topology::sentinel}) {
        SCOPED_TRACE(to_string(topology));
        servers = Deployment::start(topology, {{"user locks on >secret ~* &* +@all"}});
        std::atomic<bool> blocked{true};
        options.connect_timeout = short_timeout;
        options.credentials_provider = [&] {
            EXPECT_TRUE(eventually([&] { return !blocked; }));
            std::this_thread::sleep_for(short_timeout * 3 / 2);
            return Credentials{"locks", "secret"};
        };
        const Client client = servers->client(options);
        EXPECT_TRUE(eventually([&] {
            return fails_with(Errc::unavailable, "credentials_provider is taking more than 300 ms",
                              [&] { is_free(client.mutex("job")); });
        }));
        blocked = false;
        EXPECT_TRUE(client.mutex("job").try_acquire_for(patience).held());
    }
}

}  // namespace
}  // namespace redlock::test
