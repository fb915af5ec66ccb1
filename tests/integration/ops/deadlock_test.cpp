// Processes that wait for each other, as the library and the command see them.

#include <future>

#include "command_fixture.hpp"
#include "integration/puppet/puppet.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

std::string mutex(const std::string& name) { return "kind=mutex name=" + name; }

/// Two processes that have taken two locks in opposite orders.
struct Crossing {
    Crossing(const Deployment& servers, const std::string& a, const std::string& b)
        : first{servers}, second{servers} {
        first.take(mutex(a));
        second.take(mutex(b));
        first_wait = first.ask(mutex(b), 1h);
        second_wait = second.ask(mutex(a), 1h);
        const Client client = servers.client();
        wait_for("both to queue", [&] {
            return !client.inspect(a).waiters.empty() && !client.inspect(b).waiters.empty();
        });
    }

    Puppet first, second;
    std::optional<PuppetRequest> first_wait, second_wait;
};

class Deadlocks : public testing::TestWithParam<Topology> {
protected:
    Deadlocks() { deployment.reset(); }

    Deployment& deployment = Deployment::shared(GetParam());
    Client client = deployment.client(patient());
};

TEST_P(Deadlocks, ACycleIsNamedWithoutThoseWhoWaitBehindIt) {
    const Crossing crossing{deployment, "account:1", "account:2"};
    const Lease own = client.mutex("account:0").acquire();
    const auto behind = client.mutex("account:1").async_acquire(1h, [](AcquireResult) {});
    const std::vector<Deadlock> cycles = client.deadlocks();
    ASSERT_EQ(cycles.size(), 1U);
    ASSERT_EQ(cycles[0].steps.size(), 2U);
    for (const Deadlock::Step& step : cycles[0].steps) {
        const bool is_first = step.holds == "account:1";
        const Puppet& process = is_first ? crossing.first : crossing.second;
        EXPECT_EQ(std::stoi(step.holder.label), process.pid());
        EXPECT_EQ(step.holder.service, "puppet");
        EXPECT_EQ(step.waits_for, is_first ? "account:2" : "account:1");
        EXPECT_GE(step.waited, 3s);
    }
}

REDLOCK_INSTANTIATE(Deadlocks,
                    testing::Values(Topology::quorum, Topology::least_acl, Topology::cluster));

using DeadlockCommand = CommandFixture;

TEST_F(DeadlockCommand, TheRunbookFindsAndBreaksOne) {
    EXPECT_TRUE(ends(redlock({"deadlocks"}), 0, "No deadlock found. This cannot see"));
    EXPECT_TRUE(ends(redlock({"deadlocks", "--json"}), 0, "[]\n"));
    const Crossing crossing{deployment, "account:1", "account:2"};
    auto json = std::async(std::launch::async, [&] {
        return shell(
            "$R deadlocks --json | jq -c '.[].steps | map([.holds, .waits_for, .waited_ms >= "
            "3000]) | sort'");
    });

    const std::string page = manual_page("operating.md");
    const std::size_t start = page.find("```sh\n", page.find("## A deadlock")) + 6;
    std::string runbook = page.substr(start, page.find("```", start) - start);
    const std::string example = "977@web-2/03d8f5a1";
    const std::string label = client.inspect("account:2").holders.at(0).label;
    for (std::size_t at = 0; (at = runbook.find(example)) != std::string::npos;) {
        runbook.replace(at, example.size(), label);
    }
    const std::size_t release = runbook.find("redlock release");
    const std::string with_command = "redlock() { \"$R\" \"$@\"; }\n";
    const Finished look = shell(with_command + runbook.substr(0, release));
    EXPECT_TRUE(ends(look, 0, label + " [puppet]  account:2"));
    EXPECT_TRUE(ends(look, 0, "\nredlock release --force --holder " + label + " account:2\n"));
    EXPECT_TRUE(
        ends(json.get(), 0, R"([["account:1","account:2",true],["account:2","account:1",true]])"));

    EXPECT_TRUE(ends(shell(with_command + runbook.substr(release)), 0, "No deadlock found"));
    EXPECT_NE(crossing.first_wait->outcome(), 0U);
}

TEST_F(DeadlockCommand, StandingByForAnElectionIsNone) {
    Puppet other{deployment};
    other.take(mutex("work"));
    auto election = client.election("leader");
    auto campaign = std::async(std::launch::async, [&] {
        election.run([](const Term& term) {
            while (term.wait_for(1s)) continue;
        });
    });
    EXPECT_TRUE(eventually([&] { return election.leader().has_value(); }));
    other.ask(mutex("leader"), 1h);
    const auto waiter = client.mutex("work").async_acquire(1h, [](AcquireResult) {});
    EXPECT_TRUE(eventually([&] {
        return !client.inspect("work").waiters.empty() && !client.inspect("leader").waiters.empty();
    }));
    EXPECT_TRUE(client.deadlocks().empty());
    election.resign();
}

TEST_F(DeadlockCommand, ItsLastLineCanBePastedWhateverTheName) {
    const Crossing crossing{deployment, "-it's\x1b$(a)", "-it's\x1b$(b)"};
    const Finished found = redlock({"deadlocks"});
    EXPECT_EQ(found.status, 1);
    const std::string line = found.output.substr(found.output.rfind("\nredlock ") + 9);
    EXPECT_TRUE(ends(run(clean({"bash", "-c", "$R " + line}), options), 0, "released -it's"));
}

TEST_F(DeadlockCommand, ListShowsOneHoldersLocksWithTokensAndWaits) {
    const Crossing crossing{deployment, "a", "b"};
    const Lease own = client.mutex("c").acquire();
    const auto names = [&](const std::string& holder) {
        return shell("$R list --json --holder '" + holder + "' | jq -c 'map(.name)'");
    };
    EXPECT_TRUE(ends(names(" puppet"), 0, R"(["a","b"])"));
    EXPECT_TRUE(ends(names(process_label()), 0, R"(["c"])"));
    EXPECT_TRUE(ends(names("nobody"), 0, "[]"));
    ASSERT_TRUE(eventually([&] { return client.inspect("c").holders.at(0).token != 0; }));
    for (const Command& command : {Command{"list"}, {"show", "c"}, {"list", "--json"}}) {
        EXPECT_TRUE(ends(redlock(command), 0, std::to_string(own.token())));
    }
    EXPECT_TRUE(ends(shell("$R show --json a | jq -c '.queue | map([.service, .age_ms > 0])'"), 0,
                     R"([["puppet",true]])"));
}

}  // namespace
}  // namespace redlock::test
