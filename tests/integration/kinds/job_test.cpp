// What both kinds of job promise: one is done if it ran, and only then.

#include <future>
#include <stdexcept>

#include "scene.hpp"

namespace redlock::test {
namespace {

/// Calls `check(on_crash, name, job_of)` for each kind of job and each `OnCrash`. `job_of(client)`
/// is the same job for any client, and a new one in each call. No test meets the end of its period.
template <class Check>
void for_each_job(Check check) {
    for (const OnCrash on_crash : {OnCrash::skip, OnCrash::retry}) {
        const std::string rule = on_crash == OnCrash::skip ? "skip" : "retry";
        SCOPED_TRACE(rule);
        check(on_crash, "once-" + rule, [&](const Client& client, const LockOptions& options = {}) {
            return client.once_for("once-" + rule, 1h, on_crash, options);
        });
        check(on_crash, "period-" + rule,
              [&](const Client& client, const LockOptions& options = {}) {
                  return client.once_per_period("period-" + rule, 24h * 366, on_crash, options);
              });
    }
}

void no_work(const Lease&) {}

using Jobs = Scene;
REDLOCK_TEST_ON(Jobs, Topology::single, Topology::quorum, Topology::cluster, Topology::sentinel,
                Topology::least_acl);

TEST_P(Jobs, RunTellsWhoRanIt) {
    for_each_job([&](OnCrash, const std::string&, auto job_of) {
        int runs = 0;
        const auto count = [&](const Lease&) { ++runs; };
        const JobOutcome first = job_of(alice).run(0s, [&](const Lease& lease) {
            EXPECT_TRUE(lease.held());
            EXPECT_EQ(job_of(bob).run(0s, count), JobOutcome::running);
            EXPECT_EQ(job_of(bob).run(20ms, count), JobOutcome::running);
            ++runs;
        });
        EXPECT_EQ(first, JobOutcome::ran);
        EXPECT_EQ(job_of(bob).run(0s, count), JobOutcome::done);
        EXPECT_EQ(job_of(alice).run(1min, count), JobOutcome::done);
        EXPECT_EQ(runs, 1);
    });
    EXPECT_EQ(bob.once_for("once-skip", 1h).run(Timeout::forever, no_work), JobOutcome::done);
}

TEST_P(Jobs, RunLeavesTheJobToDoWhenItsWorkThrows) {
    for_each_job([&](OnCrash, const std::string&, auto job_of) {
        const auto fail = [](const Lease&) { throw std::range_error{"no stock"}; };
        EXPECT_THROW(job_of(alice).run(0s, fail), std::range_error);
        EXPECT_EQ(job_of(bob).run(soon, no_work), JobOutcome::ran);
    });
}

TEST_P(Jobs, ALeaseThatIsDestroyedByAnExceptionHasCrashed) {
    for_each_job([&](OnCrash on_crash, const std::string&, auto job_of) {
        const auto fail = [&] {
            const Lease run = job_of(alice).acquire();
            throw std::range_error{"no stock"};
        };
        EXPECT_THROW(fail(), std::range_error);
        EXPECT_EQ(job_of(bob).run(soon, no_work),
                  on_crash == OnCrash::retry ? JobOutcome::ran : JobOutcome::done);
    });
}

TEST_P(Jobs, AResultThatIsDroppedIsNoRun) {
    for_each_job([&](OnCrash, const std::string&, auto job_of) {
        std::atomic<bool> granted{false};
        job_of(alice).async_acquire(soon, [&](const AcquireResult&) { granted = true; }).detach();
        ASSERT_TRUE(eventually([&] { return granted.load(); }));
        EXPECT_EQ(job_of(bob).run(soon, no_work), JobOutcome::ran);
    });
}

TEST_P(Jobs, ARunThatWasTakenFromItsResultCountsEvenIfItCrashes) {
    const Lease run = Waiter{alice.once_for("a", 1h, OnCrash::skip, fixed(1s))}.take();
    EXPECT_EQ(bob.once_for("a", 1h).run(soon, no_work), JobOutcome::done);
}

TEST_P(Jobs, ARunThatEndsAfterItsKeyHasGoneIsNotRepeated) {
    for_each_job([&](OnCrash, const std::string& name, auto job_of) {
        const auto lose_key = [&](const Lease&) { redis.erase("lock:" + name); };
        EXPECT_EQ(error_of([&] { job_of(alice, fixed(1min)).run(0s, lose_key); }), Errc::lost);
        EXPECT_EQ(job_of(bob).run(0s, no_work), JobOutcome::done);
    });
}

TEST_P(Jobs, ARunThatIsForcedOutIsToDoAgain) {
    for_each_job([&](OnCrash, const std::string& name, auto job_of) {
        Lease run = job_of(alice).acquire();
        ASSERT_TRUE(bob.force_release(name));
        ASSERT_TRUE(eventually([&] { return !run.held(); }));
        EXPECT_EQ(run.release(), ReleaseStatus::lost);
        EXPECT_EQ(job_of(bob).run(0s, no_work), JobOutcome::ran);
    });
}

TEST_P(Jobs, EveryStandbyLeavesOnceItIsFinishedHoweverBrieflyThatIsRemembered) {
    Lease run = alice.once_for("a", 10ms).acquire();
    LockOptions polling;
    polling.wait = Wait::retry;
    std::vector<Waiter> standbys;
    for (std::size_t clients = 1; clients <= 4; ++clients) {
        const auto job =
            new_client().once_for("a", 10ms, OnCrash::skip, clients == 4 ? polling : LockOptions{});
        for (int i = 0; i < 5; ++i) standbys.emplace_back(job, 10min);
        await_places("a", clients);
    }
    run.release();
    for (Waiter& standby : standbys) EXPECT_EQ(standby.take().token(), 0U);
}

using StalledJobs = Scene;
REDLOCK_TEST_ON(StalledJobs, Topology::single, Topology::quorum);

TEST_P(StalledJobs, AGrantWhoseCallerHasGoneIsNoRun) {
    for_each_job([&](OnCrash, const std::string& name, auto job_of) {
        const Detour detour{redis};
        const auto job = job_of(detour.client(), fixed(1s));
        std::promise<void> resume;
        std::atomic<bool> granted{false};
        const auto pending =
            job.async_acquire(soon, [&, until = resume.get_future()](const AcquireResult&) {
                granted = true;
                until.wait_for(patience);
            });
        ASSERT_TRUE(eventually([&] { return granted && is_taken(name); }));
        detour.sever();
        resume.set_value();
        EXPECT_EQ(job_of(bob).run(soon, no_work), JobOutcome::ran);
    });
}

using QuorumJobs = Scene;
REDLOCK_TEST_ON(QuorumJobs, Topology::quorum);

TEST_P(QuorumJobs, OfNodesThatSplitTheVoteExactlyOneRunsIt) {
    // Each node is beside one server, and far from the others.
    std::vector<Detour> zones;
    std::vector<Client> nodes;
    for (std::size_t zone = 0; zone < redis.size(); ++zone) {
        const Detour& detour = zones.emplace_back(redis);
        nodes.push_back(detour.client(patient()));
        nodes.back().ping();
        detour.each([](Proxy& proxy) { proxy.delay(Flow::both, 20ms); });
        detour.to(zone).heal();
    }
    for_each_job([&](OnCrash, const std::string&, auto job_of) {
        std::atomic<int> runs{0};
        in_threads(nodes.size(), [&](std::size_t node) {
            job_of(nodes[node]).run(0s, [&](const Lease&) { ++runs; });
        });
        EXPECT_EQ(runs, 1);
    });
}

TEST_P(QuorumJobs, OneServerThatSawItFinishedIsEnough) {
    for_each_job([&](OnCrash, const std::string& name, auto job_of) {
        ASSERT_EQ(job_of(alice).run(0s, no_work), JobOutcome::ran);
        for (std::size_t server = 1; server < redis.size(); ++server) {
            redis.server(server).command({"DEL", "lock:" + name});
        }
        const Detour detour{redis};
        const Client far = detour.client(patient());
        far.ping();
        detour.to(0).delay(Flow::both, 20ms);
        EXPECT_EQ(job_of(far).run(0s, no_work), JobOutcome::done);
        EXPECT_TRUE(bob.inspect(name).done_for);
    });
}

}  // namespace
}  // namespace redlock::test
