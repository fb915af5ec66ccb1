// Runs the manual's recipes as they are written.

#include <csignal>

#include "integration/election/candidate.hpp"
#include "support/command_log.hpp"
#include "support/expectations.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

TEST(Recipes, AtSigtermAFollowerLeavesAndALeaderFinishesAndReleases) {
    const Server server;
    const Client client{server.url(), patient()};
    Process leader{{GRACEFUL_STOP, server.url()}};
    ASSERT_EQ(leader.read_line(), "working");

    Process follower{{GRACEFUL_STOP, server.url()}};
    ASSERT_TRUE(eventually([&] { return client.inspect("scheduler").waiters.size() == 1; }));
    follower.signal(SIGTERM);
    EXPECT_EQ(follower.read_all(), "");
    EXPECT_EQ(follower.wait(), 0);

    leader.signal(SIGTERM);
    EXPECT_TRUE(mentions(leader.read_all(), "finishing"));
    EXPECT_EQ(leader.wait(), 0);
    EXPECT_FALSE(client.election("scheduler").leader());
    EXPECT_TRUE(client.mutex("scheduler").try_acquire_for(10s).held());
}

TEST(Recipes, WithTheSentinelSettingsALeaderKeepsItsTermThroughACrashOfTheMaster) {
    const auto redis = Deployment::start(Topology::sentinel);
    for (const std::string& line : split(manual_page("recipes.md"), '\n')) {
        const std::vector<std::string> words = split(line, ' ');
        if (words.size() != 4 || words[0] != "sentinel") continue;
        for (std::size_t index = 0; index < 3; ++index) {
            redis->sentinel(index).command({"SENTINEL", "SET", "main", words[1], words[3]});
        }
    }
    const Client client = redis->client();
    for (const Finding& finding : client.diagnose()) {
        EXPECT_TRUE(finding.check != "failover" || finding.severity == Severity::ok)
            << finding.message;
    }
    const Candidate leader{client, with_note("first")};
    ASSERT_TRUE(leader.comes_to_lead());
    const std::uint64_t token = leader.token;

    // The leader learns from its heartbeats that the replica has its grant.
    Server& master = *redis->masters().at(0);
    Server& replica = redis->replica("lock:leader");
    {
        CommandLog log{master};
        std::size_t scripts = 0;
        ASSERT_TRUE(eventually([&] { return (scripts += log.take_count("EVAL")) >= 4; }));
    }
    const Candidate follower{redis->client(), with_note("second")};
    master.kill();

    ASSERT_TRUE(eventually([&] { return replica.info("role") == "master"; }, 3 * patience));
    EXPECT_TRUE(client.mutex("after the grace").try_acquire_for(3 * patience).held());
    EXPECT_EQ(leader.token, token);
    EXPECT_EQ(client.election("leader").leader().value_or(HolderInfo{}).token, token);
    EXPECT_TRUE(follower.is_running());
    EXPECT_EQ(follower.terms, 0);
}

}  // namespace
}  // namespace redlock::test
