#include "integration/suite/fixtures.hpp"

#include <algorithm>
#include <thread>

#include "support/eventually.hpp"

namespace redlock::test {
namespace {

std::string fresh_name() {
    static int tests = 0;
    return "test" + std::to_string(++tests) + ".";
}

/// The testing server runs the suite too, so that it cannot drift from Redis.
std::vector<Topology> deployments() {
    auto all = topologies();
    if (Server::can_run_in_process()) all.push_back(Topology::in_process);
    return all;
}

std::vector<Case> everywhere(const std::vector<Kind>& kinds) {
    std::vector<Case> cases;
    for (const auto topology : deployments()) {
        for (const auto kind : kinds) cases.push_back({kind, topology});
    }
    return cases;
}

std::vector<Case> behind_proxies() {
    std::vector<Case> cases;
    // A request for a period names it, and the suite's periods are over before a fault is.
    for (const auto& each : everywhere(kinds({Kind::period}))) {
        const bool main_deployment =
            each.topology == Topology::single || each.topology == Topology::quorum;
        const bool main_kind =
            each.kind == Kind::mutex || each.kind == Kind::recursive || each.kind == Kind::multi;
        if (main_deployment || (main_kind && each.topology != Topology::least_acl)) {
            cases.push_back(each);
        }
    }
    return cases;
}

std::string case_name(const testing::TestParamInfo<Case>& info) {
    return to_string(info.param.kind) + "_on_" + to_string(info.param.topology);
}

std::string topology_name(const testing::TestParamInfo<Topology>& info) {
    return "on_" + to_string(info.param);
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(Timed, EveryDeployment, testing::ValuesIn(deployments()), topology_name);
INSTANTIATE_TEST_SUITE_P(Quick, EveryKind, testing::ValuesIn(everywhere(kinds())), case_name);
INSTANTIATE_TEST_SUITE_P(
    Quick, EveryAcquirable,
    testing::ValuesIn(everywhere(kinds({Kind::locked_mutex, Kind::recursive}))), case_name);
INSTANTIATE_TEST_SUITE_P(Quick, EveryLockable,
                         testing::ValuesIn(everywhere(kinds({Kind::mutex, Kind::reader,
                                                             Kind::semaphore, Kind::period}))),
                         case_name);
INSTANTIATE_TEST_SUITE_P(Proxied, FaultyNetwork, testing::ValuesIn(behind_proxies()), case_name);

std::vector<LockOptions> each_wait() {
    std::vector<LockOptions> all;
    for (const auto wait : {Wait::queue, Wait::backoff, Wait::retry}) {
        all.emplace_back().wait = wait;
        all.back().max_retry_delay = 40ms;
    }
    return all;
}

ClientOptions hasty() {
    auto options = Deployment::client_options();
    options.command_timeout = options.outage_timeout = 300ms;
    options.connect_timeout = 500ms;
    return options;
}

void side_by_side(const std::vector<Kind>& kinds, const std::function<void(Kind)>& test) {
    std::vector<std::thread> threads;
    threads.reserve(kinds.size());
    for (const auto kind : kinds) {
        threads.emplace_back([&test, kind] {
            SCOPED_TRACE(to_string(kind));
            EXPECT_NO_THROW(test(kind));
        });
    }
    for (auto& thread : threads) thread.join();
}

SuiteTest::SuiteTest(Deployment& deployment)
    : servers{deployment},
      name{fresh_name()},
      client{servers.client(events.watching(patient()))},
      other{servers.client(patient())} {}

void SuiteTest::TearDown() {
    EXPECT_TRUE(eventually([this] { return keys().empty(); }, promptly))
        << "left behind: " << testing::PrintToString(keys());
}

AnyLock SuiteTest::mine(Kind kind, const LockOptions& options) const {
    return {client, kind, name_for(kind), options};
}

AnyLock SuiteTest::theirs(Kind kind, const LockOptions& options) const {
    return {other, rival_of(kind), name_for(kind), options};
}

std::vector<Hold> SuiteTest::hold_each(const std::vector<Kind>& kinds,
                                       const LockOptions& options) const {
    std::vector<Hold> holds;
    holds.reserve(kinds.size());
    for (const auto kind : kinds) holds.push_back(mine(kind, options).take());
    return holds;
}

void SuiteTest::delete_key(Kind kind) const {
    const auto key = mine(kind).keys().back();
    servers.erase(key);
}

void SuiteTest::take_key(Kind kind) const {
    const auto key = mine(kind).keys().back();
    servers.command(key, {"SET", key, "intruder"});
}

void FaultyNetwork::TearDown() {
    servers.heal();
    SuiteTest::TearDown();
}

void FaultyNetwork::connect(const ClientOptions& options) {
    // A quorum's ping also succeeds if one server timed out, and is left without a connection.
    wait_for("the connections", [&] {
        client = servers.client(events.watching(options));
        const auto end = Clock::now() + std::min(options.command_timeout, options.connect_timeout);
        return !fails_with(Errc::unavailable, [this] { client.ping(); }) && Clock::now() < end;
    });
}

void FaultyNetwork::on_each_proxy(const std::function<void(Proxy&)>& action) const {
    for (std::size_t index = 0; index < servers.size(); ++index) action(servers.proxy(index));
}

}  // namespace redlock::test
