#include <stdexcept>

#include "integration/election/candidate.hpp"
#include "integration/suite/events.hpp"
#include "support/expectations.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

bool has_waiters(const Client& client, std::size_t count) {
    return eventually([&] { return client.inspect("leader").waiters.size() == count; });
}

bool is_led_by(const Election& election, const std::string& note) {
    return eventually([&] { return election.leader().value_or(HolderInfo{}).note == note; });
}

class Elections : public testing::TestWithParam<Topology> {};
REDLOCK_INSTANTIATE(Elections,
                    testing::Values(Topology::single, Topology::quorum, Topology::least_acl));

TEST_P(Elections, AResignationPassesTheLeadOnWithAHigherToken) {
    const auto redis = Deployment::start(GetParam());
    const Election reader = redis->client(patient()).election("leader");
    EXPECT_FALSE(reader.leader());
    Candidate first{redis->client(patient()), with_note("first", renewed(10min))};
    ASSERT_TRUE(first.comes_to_lead());
    const std::uint64_t first_token = first.token;
    Candidate second{redis->client(patient()), with_note("second")};
    EXPECT_TRUE(is_led_by(reader, "first"));
    EXPECT_EQ(reader.leader().value_or(HolderInfo{}).token, first_token);
    EXPECT_EQ(second.terms, 0);

    first.election.resign();
    EXPECT_TRUE(first.stops());
    ASSERT_TRUE(second.comes_to_lead());
    EXPECT_GT(second.token, first_token);
    EXPECT_TRUE(is_led_by(reader, "second"));
}

class OneElection : public testing::Test {
protected:
    Server server;
    const Events events;
    const Client client{server.url(), events.watching(patient())};
    const Client other{server.url(), patient()};
    const Election election = client.election("leader");
};

TEST_F(OneElection, AFollowerThatResignsLeavesTheQueueAndNeverLeads) {
    const Lease leader = other.mutex("leader").acquire();
    Candidate follower{client};
    ASSERT_TRUE(has_waiters(other, 1));
    follower.election.resign();
    EXPECT_TRUE(follower.stops());
    EXPECT_TRUE(has_waiters(other, 0));
    EXPECT_EQ(follower.terms, 0);
}

TEST_F(OneElection, AResignationBeforeTheRunCounts) {
    election.resign();
    election.run([](const Term&) { ADD_FAILURE() << "it was elected"; });
    EXPECT_TRUE(server.lock_keys().empty());
}

TEST_F(OneElection, TheNameIsHeldAfterAResignationUntilTheFunctionReturns) {
    std::optional<Term> kept;
    election.run([&](const Term& term) {
        kept = term;
        EXPECT_TRUE(term.wait_for(0s));
        EXPECT_TRUE(term.wait_for(1ms));
        election.resign();
        EXPECT_FALSE(term.wait_for(1h));
        EXPECT_TRUE(term.lease().held());
        EXPECT_FALSE(is_free(other.mutex("leader")));
    });
    EXPECT_FALSE(kept.value().lease().held());
    EXPECT_TRUE(is_free(other.mutex("leader")));
}

TEST_F(OneElection, AFunctionThatReturnsEndsItsTermAndStandsAgain) {
    std::future<bool> helper;
    std::uint64_t first_token = 0;
    election.run([&](const Term& term) {
        if (first_token == 0) {
            first_token = term.token();
            helper = std::async(std::launch::async, [term] { return term.wait_for(1h); });
            EXPECT_EQ(helper.wait_for(50ms), std::future_status::timeout);
            return;
        }
        EXPECT_GT(term.token(), first_token);
        EXPECT_EQ(helper.wait_for(patience), std::future_status::ready);
        election.resign();
    });
    EXPECT_FALSE(helper.get());
}

TEST_F(OneElection, ALossEndsTheTermAndTheCandidateIsElectedAgain) {
    const Candidate candidate{client, renewed(10min)};
    ASSERT_TRUE(candidate.comes_to_lead());
    other.force_release("leader");
    EXPECT_TRUE(eventually([&] { return candidate.terms == 2; }));
}

TEST_F(OneElection, OnlyALossThatTheLeaderNeverLooksAtIsPrinted) {
    const auto errors_of = [&](bool looks) {
        const Election unobserved = other.election("leader", fixed(1s));
        testing::internal::CaptureStderr();
        unobserved.run([&](const Term& term) {
            EXPECT_TRUE(eventually([&] {
                return server.command({"EXISTS", "lock:leader"}).integer == 0;
            }));
            EXPECT_FALSE(looks && term.wait_for(0s));
            unobserved.resign();
        });
        return testing::internal::GetCapturedStderr();
    };
    EXPECT_EQ(errors_of(true), "");
    EXPECT_TRUE(mentions(errors_of(false), "was lost"));
}

TEST_F(OneElection, WhatTheFunctionThrowsPassesOnAfterTheRelease) {
    EXPECT_THROW(election.run([](const Term&) { throw std::range_error{"mine"}; }),
                 std::range_error);
    EXPECT_TRUE(is_free(other.mutex("leader")));
}

TEST_F(OneElection, ItCampaignsThroughAnOutageThatEndsAPlainWaitAndALease) {
    ClientOptions hasty = patient();
    hasty.outage_timeout = 50ms;
    hasty.grace = 1s;
    const Client impatient{server.url(), hasty};
    const Candidate first{impatient, renewed(1s)};
    ASSERT_TRUE(first.comes_to_lead());
    const Candidate second{Client{server.url(), hasty}, renewed(1s)};
    ASSERT_TRUE(has_waiters(other, 1));

    server.kill();
    EXPECT_TRUE(eventually([&] { return first.token == 0; }));
    EXPECT_EQ(error_of([&] { (void)impatient.mutex("plain").acquire(); }), Errc::unavailable);
    EXPECT_EQ(error_of([&] { (void)election.leader(); }), Errc::unavailable);
    server.restart();
    EXPECT_TRUE(eventually([&] { return first.token != 0 || second.token != 0; }));
    EXPECT_TRUE(first.is_running() && second.is_running());
}

TEST_F(OneElection, AResignationEndsTheRunInAnOutage) {
    server.kill();
    Candidate candidate{Client{server.url(), events.watching({})}};
    events.await(EventType::server_down, "");
    candidate.election.resign();
    EXPECT_TRUE(candidate.stops());
}

TEST_F(OneElection, ItWarnsOnceOfAServerThatIsOutOfMemoryAndOutlastsThat) {
    server.command({"CONFIG", "SET", "maxmemory", "1"});
    const Candidate candidate{client};
    EXPECT_TRUE(eventually([&] { return events.count(EventType::failed, "leader") >= 3; }));
    EXPECT_EQ(events.count(EventType::warning, "leader"), 1U);
    server.command({"CONFIG", "SET", "maxmemory", "0"});
    EXPECT_TRUE(candidate.comes_to_lead());
}

TEST_F(OneElection, ALeaderIsStillNamedWhileTheServerIsOutOfMemory) {
    LockOptions options = renewed(3s);
    options.note = "here";
    const Lease lease = client.mutex("leader", options).acquire();
    ASSERT_TRUE(eventually([&] { return election.leader().has_value(); }));
    const std::string tokens = server.keys("*}held:leader").at(0);
    const auto published = [&] {
        return server.command({"ZRANGE", tokens, "0", "-1", "WITHSCORES"}).strings();
    };
    server.command({"CONFIG", "SET", "maxmemory", "1"});
    const auto before = published();
    EXPECT_TRUE(eventually([&] { return published() != before; }));
    EXPECT_TRUE(election.leader());
}

TEST_F(OneElection, ALockThatAwaitsItsAdopterStillHasALeader) {
    LockOptions options;
    options.note = "here";
    Lease lease = client.mutex("leader", options).acquire();
    static_cast<void>(lease.transfer());
    EXPECT_TRUE(election.leader());
}

TEST_F(OneElection, WhatWaitingCannotMendIsThrown) {
    const auto run = [](const Election& doomed) {
        return error_of([&] { doomed.run([](const Term&) { FAIL() << "it was elected"; }); });
    };
    ClientOptions stranger = patient();
    stranger.credentials = {"nobody", "wrong"};
    EXPECT_EQ(run(Client{server.url(), stranger}.election("leader")), Errc::auth);
    client.close();
    EXPECT_EQ(run(election), Errc::cancelled);
    EXPECT_EQ(error_of([&] { other.election("leader").run(nullptr); }), Errc::invalid_argument);
    EXPECT_EQ(error_of([&] { (void)other.election(""); }), Errc::invalid_argument);
}

}  // namespace
}  // namespace redlock::test
