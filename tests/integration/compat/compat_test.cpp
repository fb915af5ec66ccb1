// Release 1.1 and today's code on the same keys, as during a rolling upgrade or a rollback.

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <thread>
#include <tuple>
#include <utility>

#include <gtest/gtest.h>
#include <redlock/inspection.hpp>

#include "integration/puppet/puppet.hpp"
#include "support/deployment.hpp"
#include "support/leash.hpp"
#include "support/locks.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

const std::vector<std::string> all_kinds{"mutex", "recursive", "writer", "reader", "semaphore",
                                         "multi", "striped",   "period", "pooled"};

/// A name for one part of a test. It is also a stripe's: the puppet's key falls in number 158.
std::string name_for(const std::string& part) { return part + ":158"; }

std::string lock_of(const std::string& kind, const std::string& name) {
    return "kind=" + kind + " name=" + name;
}

/// The kind that contends with this one: itself, unless it is shared.
std::string rival_of(const std::string& kind) { return kind == "reader" ? "writer" : kind; }

std::string shown(LockKind kind) { return "kind=" + std::to_string(static_cast<int>(kind)); }

/// What the order `inspect` answers when this puppet alone holds a lock of this kind.
std::string shown_hold(const std::string& kind, const Puppet& puppet) {
    const auto holder = " holder=" + std::to_string(puppet.pid());
    if (kind == "recursive") return shown(LockKind::recursive_mutex) + holder + " depth=2";
    if (kind == "reader") return shown(LockKind::readers) + holder;
    if (kind == "semaphore") return shown(LockKind::semaphore) + " permits=1" + holder;
    if (kind == "period") return shown(LockKind::once_per_period) + holder;
    return shown(LockKind::mutex) + holder + (kind == "pooled" ? " pooled" : "");
}

/// It waits, because a recursive mutex's depth and a quorum's slowest server follow the grant.
testing::AssertionResult comes_to_see(Puppet& puppet, const std::string& name,
                                      const std::string& expected) {
    std::string seen;
    const auto agrees = [&] { return (seen = puppet.order("inspect name=" + name)) == expected; };
    return testing::AssertionResult{eventually(agrees)} << seen << ", and not " << expected;
}

Deployment& emptied(Topology topology) {
    auto& redis = Deployment::shared(topology);
    redis.reset();
    return redis;
}

/// A client of each release. Every test runs again with the two swapped.
class TwoReleases : public testing::TestWithParam<std::tuple<Topology, Release>> {
protected:
    /// Waits until a majority of the servers have this many places in the name's queue.
    void await_places(const std::string& name, long long count) const {
        const auto servers = redis.masters();
        const auto agrees = [&](const Server* server) {
            const auto queues = server->keys("*}queue:" + name);
            return (queues.empty() ? 0 : server->command({"XLEN", queues[0]}).integer) == count;
        };
        wait_for(std::to_string(count) + " places in the queue of " + name, [&] {
            const auto agreeing = std::count_if(servers.begin(), servers.end(), agrees);
            return 2 * static_cast<std::size_t>(agreeing) > servers.size();
        });
    }

    Deployment& redis = emptied(std::get<Topology>(GetParam()));
    const Form form = redis.topology() == Topology::quorum ? Form::quorum : Form::plain;
    const Release our_release = std::get<Release>(GetParam());
    const Release their_release = our_release == Release::today ? Release::v1_1 : Release::today;
    Puppet ours{our_release, form, redis.urls()};
    Puppet theirs{their_release, form, redis.urls()};
};

std::string case_name(const testing::TestParamInfo<TwoReleases::ParamType>& info) {
    return to_string(std::get<Release>(info.param)) + "_first_on_" +
           to_string(std::get<Topology>(info.param));
}

const auto either_release = testing::Values(Release::v1_1, Release::today);

INSTANTIATE_TEST_SUITE_P(, TwoReleases,
                         testing::Combine(testing::Values(Topology::single, Topology::quorum),
                                          either_release),
                         case_name);

TEST_P(TwoReleases, EveryKindExcludesEveryKindButReadersShare) {
    for (const auto& held : all_kinds) {
        const auto name = name_for(held);
        const auto hold = ours.take(lock_of(held, name));
        for (const auto& wanted : all_kinds) {
            if (held == "reader" && wanted == "reader") {
                theirs.take(lock_of(wanted, name)).release();
            } else {
                EXPECT_FALSE(theirs.try_take(lock_of(wanted, name))) << wanted << " and " << held;
            }
        }
        hold.release();
        EXPECT_NE(theirs.ask(lock_of(rival_of(held), name)).outcome(), 0U) << held;
    }
}

TEST_P(TwoReleases, AMultiMutexHoldsAndNeedsItsLastNameToo) {
    ours.take(lock_of("multi", "a"));
    EXPECT_FALSE(theirs.try_take(lock_of("mutex", "a+")));
    ours.take(lock_of("mutex", "b+"));
    EXPECT_FALSE(theirs.try_take(lock_of("multi", "b")));
    EXPECT_NE(ours.ask(lock_of("mutex", "b")).outcome(), 0U);
}

TEST_P(TwoReleases, TokensRiseFromOneToTheOther) {
    // The counter is put far ahead of the clock, or tokens would rise without being shared.
    std::uint64_t last = 8'000'000'000'000'000;
    redis.command_on_masters({"SET", "lock:~redlock~{3560}token", std::to_string(last)});
    for (const auto& kind : all_kinds) {
        for (Puppet* puppet : {&ours, &theirs, &ours}) {
            const auto& taken = puppet == &ours ? kind : rival_of(kind);
            const auto hold = puppet->take(lock_of(taken, name_for(kind)));
            EXPECT_GT(hold.outcome(), std::exchange(last, hold.outcome())) << kind;
            hold.release();
        }
    }
}

// A waiter that nobody wakes asks again after a second, so one served within half of that was
// woken. A loaded machine may take more rounds to show it. One quick round proves nothing, because
// a client also asks again when it has first subscribed.
TEST_P(TwoReleases, AReleaseWakesTheOthersWaiter) {
    for (const auto& kind : all_kinds) {
        int rounds = 0;
        int quick_rounds = 0;
        const auto was_woken_three_times = [&] {
            const auto name = name_for(kind + std::to_string(++rounds));
            const auto hold = ours.take(lock_of(rival_of(kind), name));
            const auto asked = Clock::now();
            const auto waiter = theirs.ask(lock_of(kind, name));
            await_places(name, 1);
            hold.release();
            EXPECT_GT(waiter.outcome(), hold.outcome()) << kind;
            if (Clock::now() - asked < 500ms) ++quick_rounds;
            waiter.release();
            return quick_rounds == 3;
        };
        ASSERT_TRUE(eventually(was_woken_three_times)) << kind;
    }
}

TEST_P(TwoReleases, InspectShowsTheOthersHolderAndWaiter) {
    for (const auto& kind : all_kinds) {
        const auto name = name_for(kind);
        const auto hold = ours.take(lock_of(kind, name));
        ASSERT_TRUE(comes_to_see(theirs, name, shown_hold(kind, ours)));
    }
    theirs.take(lock_of("mutex", "wanted"));
    ours.ask(lock_of("mutex", "wanted"));
    const auto waiter = " waiter=" + std::to_string(ours.pid());
    EXPECT_TRUE(comes_to_see(theirs, "wanted", shown_hold("mutex", theirs) + waiter));
}

TEST_P(TwoReleases, AForcedReleaseClearsTheOthersHoldAndItsOwnReleaseThenDoesNoHarm) {
    for (const auto& kind : all_kinds) {
        const auto name = name_for(kind);
        const auto forced = ours.take(lock_of(kind, name));
        EXPECT_EQ(theirs.order("force_release name=" + name), "yes") << kind;
        EXPECT_GT(theirs.take(lock_of("mutex", name)).outcome(), forced.outcome()) << kind;
        forced.release();
        EXPECT_FALSE(ours.try_take(lock_of("mutex", name))) << kind;
    }
}

TEST_P(TwoReleases, APoolGivesAnIdleNameUpToEveryKind) {
    for (const auto& kind : all_kinds) {
        const auto name = name_for(kind);
        const auto use = ours.take(lock_of("pooled", name));
        use.release();
        ASSERT_TRUE(comes_to_see(theirs, name, shown_hold("pooled", ours)));
        EXPECT_GT(theirs.ask(lock_of(kind, name)).outcome(), use.outcome()) << kind;
        EXPECT_FALSE(ours.try_take(lock_of("pooled", name))) << kind;
    }
}

TEST_P(TwoReleases, AFinishedPeriodIsNotRunAgain) {
    const auto year = std::chrono::milliseconds{366 * 24h}.count();
    const auto job = lock_of("period", "job") + " period=" + std::to_string(year);
    ours.take(job).release();
    EXPECT_FALSE(theirs.try_take(job));
    EXPECT_TRUE(comes_to_see(theirs, "job", shown(LockKind::once_per_period) + " done"));
}

TEST_P(TwoReleases, ASemaphoreOfTenAdmitsExactlyTen) {
    const auto permit = lock_of("semaphore", "vendor") + " permits=10";
    const auto first = ours.take(permit);
    for (int holders = 1; holders < 10; ++holders) (holders % 2 == 0 ? ours : theirs).take(permit);
    EXPECT_FALSE(ours.try_take(permit));
    EXPECT_FALSE(theirs.try_take(permit));
    first.release();
    theirs.take(permit);
    EXPECT_FALSE(ours.try_take(permit));
    EXPECT_FALSE(theirs.try_take(permit));
}

TEST_P(TwoReleases, ReadersOfBothEnterTogetherBehindAWriter) {
    const auto writer = ours.take(lock_of("writer", "table"));
    const auto first = theirs.ask(lock_of("reader", "table"));
    await_places("table", 1);
    const auto second = ours.ask(lock_of("reader", "table"));
    await_places("table", 2);
    writer.release();
    EXPECT_GT(first.outcome(), writer.outcome());
    EXPECT_GT(second.outcome(), writer.outcome());
    first.release();
    EXPECT_FALSE(theirs.try_take(lock_of("writer", "table")));
}

TEST_P(TwoReleases, AKilledWaiterDoesNotKeepTheLockFromTheNext) {
    Puppet doomed{our_release, form, redis.urls()};
    const auto mutex = lock_of("mutex", "a");
    const auto hold = ours.take(mutex);
    doomed.ask(mutex);
    await_places("a", 1);
    const auto next = theirs.ask(mutex);
    await_places("a", 2);
    // While frozen it still counts as a subscriber, but its request is soon too old for a
    // hand-over.
    doomed.freeze();
    std::this_thread::sleep_for(300ms);
    hold.release();
    doomed.kill();
    EXPECT_GT(next.outcome(), hold.outcome());
}

TEST_P(TwoReleases, AContendedCounterLosesNoUpdateAndItsTokensRise) {
    Puppet ours_too{our_release, form, redis.urls()};
    Puppet theirs_too{their_release, form, redis.urls()};
    const std::uint64_t rounds = form == Form::quorum ? 4 : 15;
    std::vector<std::string> ways{"mutex", "recursive", "writer", "semaphore", "multi"};
    if (form == Form::plain) ways.emplace_back("mutex fair=1");
    // Last, because a pool keeps the name.
    ways.emplace_back("pooled");
    const TempDir directory;
    for (const auto& way : ways) {
        SCOPED_TRACE(way);
        const auto file = directory.file("counter");
        write_file(file, "0 0\n");
        const auto lock = lock_of(way, "counter");
        const auto order = "count " + lock + " wait=" + std::to_string(patience.count()) +
                           " rounds=" + std::to_string(rounds) + " file=" + file;

        // Each process has a place before any can start, so that the releases really contend.
        const auto gate = ours.take(lock);
        std::deque<PuppetRequest> threads;
        const std::array processes{&ours, &theirs, &theirs_too, &ours_too};
        for (Puppet* puppet : processes) threads.emplace_back(*puppet, puppet->order(order));
        await_places("counter", processes.size());
        for (Puppet* puppet : processes) threads.emplace_back(*puppet, puppet->order(order));
        gate.release();

        for (const auto& thread : threads) EXPECT_EQ(thread.outcome(), rounds);
        EXPECT_EQ(std::stoull(read_file(file)), threads.size() * rounds);
        await_places("counter", 0);
    }
}

TEST_P(TwoReleases, ARunAndItsMemoryAreBusyToEveryKindAndCanBeForced) {
    const auto name = name_for("job");
    const auto run = ours.take(lock_of("once", name));
    for (const auto& kind : all_kinds) EXPECT_FALSE(theirs.try_take(lock_of(kind, name))) << kind;
    EXPECT_FALSE(theirs.try_take(lock_of("once", name)));
    const auto runner = " holder=" + std::to_string(ours.pid());
    EXPECT_TRUE(comes_to_see(theirs, name, shown(LockKind::once_for) + runner));
    run.release();
    EXPECT_FALSE(theirs.try_take(lock_of("once", name)));
    for (const auto& kind : all_kinds) EXPECT_FALSE(theirs.try_take(lock_of(kind, name))) << kind;
    EXPECT_EQ(theirs.order("force_release name=" + name), "yes");
    EXPECT_GT(ours.take(lock_of("once", name)).outcome(), run.outcome());
}

TEST_P(TwoReleases, EveryKindHoldsARunBack) {
    for (const auto& kind : all_kinds) {
        theirs.take(lock_of(kind, name_for(kind)));
        EXPECT_FALSE(ours.try_take(lock_of("once", name_for(kind)))) << kind;
    }
}

TEST_P(TwoReleases, AWaiterTakesOverAnAbandonedRun) {
    const auto year = " period=" + std::to_string(std::chrono::milliseconds{366 * 24h}.count());
    for (const std::string kind : {"period", "once"}) {
        const auto run = ours.take(lock_of(kind, kind) + year + " abandon=1");
        const auto waiter = theirs.ask(lock_of("period", kind) + year);
        await_places(kind, 1);
        run.release();
        EXPECT_GT(waiter.outcome(), run.outcome()) << kind;
    }
}

/// A quorum has no strict order.
using FairQueue = TwoReleases;
INSTANTIATE_TEST_SUITE_P(, FairQueue,
                         testing::Combine(testing::Values(Topology::single), either_release),
                         case_name);

TEST_P(FairQueue, WaitersOfBothAreServedInTheirOrderOfArrival) {
    Puppet ours_too{our_release, form, redis.urls()};
    Puppet theirs_too{their_release, form, redis.urls()};
    // Each release follows the other, another process of its own, and another thread of its own.
    const std::array arrivals{&theirs, &ours,   &ours_too,   &ours_too,
                              &theirs, &theirs, &theirs_too, &ours};
    for (const std::string kind : {"mutex", "recursive", "writer", "semaphore", "multi"}) {
        const auto lock = lock_of(kind, kind) + " fair=1";
        auto holder = ours.take(lock);
        std::deque<PuppetRequest> queue;
        for (Puppet* puppet : arrivals) {
            queue.push_back(puppet->ask(lock, patience));
            await_places(kind, static_cast<long long>(queue.size()));
        }
        for (; !queue.empty(); queue.pop_front()) {
            SCOPED_TRACE(kind + " with " + std::to_string(queue.size()) + " waiting");
            for (const auto& waiter : queue) ASSERT_TRUE(waiter.is_waiting());
            holder.release();
            ASSERT_GT(queue.front().outcome(), holder.outcome());
            holder = queue.front();
        }
    }
}

// Release 1.1 hands over only a part of a lease, so neither takes the other's grants.
TEST_P(FairQueue, TheReleasesOnlyWakeEachOthersWaiters) {
    constexpr auto old = Release::v1_1;
    constexpr auto today = Release::today;
    const std::array releases{today, old, today, old};
    std::deque<Puppet> puppets;
    for (const Release release : releases) puppets.emplace_back(release, form, redis.urls());

    auto listener = redis.server(0).admin();
    listener.command({"PSUBSCRIBE", "*"});
    const auto grants_published = [&] {
        redis.server(0).command({"PUBLISH", "marker", "end"});
        int grants = 0;
        for (std::string message; message != "end"; grants += message[0] == '=' ? 1 : 0) {
            message = listener.receive().elements.at(3).text;
        }
        return grants;
    };
    for (const std::string kind : {"mutex", "recursive", "writer", "semaphore"}) {
        const auto lock = lock_of(kind, kind) + (our_release == today ? " fair=1" : "");
        std::vector<PuppetRequest> queue{puppets[0].take(lock)};
        while (queue.size() < puppets.size()) {
            queue.push_back(puppets[queue.size()].ask(lock, patience));
            await_places(kind, static_cast<long long>(queue.size()) - 1);
        }
        for (std::size_t next = 1; next < queue.size(); ++next) {
            SCOPED_TRACE(kind + " to place " + std::to_string(next));
            for (auto later = next; later < queue.size(); ++later) {
                ASSERT_TRUE(queue[later].is_waiting());
            }
            queue[next - 1].release();
            ASSERT_GT(queue[next].outcome(), queue[next - 1].outcome());
            EXPECT_EQ(grants_published(), 0);
        }
        queue.back().release();
    }
}

// `Client::quorum({url})` gives each permit a seat, and `Client{url}` does not.
TEST(MixedForms, TodaysClientFillsASemaphoreOfTenAndIsNeverItsEleventhHolder) {
    const auto urls = emptied(Topology::single).urls();
    std::map<std::string, Puppet> clients;
    for (const auto release : {Release::v1_1, Release::today}) {
        for (const auto form : {Form::plain, Form::quorum}) {
            clients.try_emplace(to_string(release) + "_" + to_string(form), release, form, urls);
        }
    }
    for (auto& [first_name, first] : clients) {
        for (auto& [second_name, second] : clients) {
            for (const char* last_name : {"today_plain", "today_quorum"}) {
                const auto name = first_name + "," + second_name + "," + last_name;
                const auto permit = lock_of("semaphore", name) + " permits=10";
                int holders = 0;
                while (holders < 4 && first.try_take(permit)) ++holders;
                while (holders < 9 && second.try_take(permit)) ++holders;
                while (holders < 11 && clients.at(last_name).try_take(permit)) ++holders;
                EXPECT_LE(holders, 10) << name;
                EXPECT_GE(holders, 10) << name << ": a free permit was refused";
            }
        }
    }
}

TEST_P(TwoReleases, ANoteChangesNothingForTheOther) {
    for (const std::string kind : {"mutex", "recursive", "reader", "semaphore", "period"}) {
        const auto hold = ours.take(lock_of(kind, kind) + " note=1");
        EXPECT_TRUE(comes_to_see(theirs, kind, shown_hold(kind, ours)));
        EXPECT_FALSE(theirs.try_take(lock_of(rival_of(kind), kind))) << kind;
        hold.release();
        EXPECT_NE(theirs.ask(lock_of(kind, kind)).outcome(), 0U) << kind;
    }
}

TEST_P(TwoReleases, TheOthersHolderIsWatchedAndClearedByItsLabel) {
    const std::string permit = lock_of("semaphore", "a") + " permits=2";
    theirs.take(permit);
    ours.take(permit);
    EXPECT_EQ(ours.order("watch name=a holders=2"), "yes");
    EXPECT_EQ(ours.order("force_holder name=a pid=1"), "no");
    EXPECT_EQ(ours.order("force_holder name=a pid=" + std::to_string(theirs.pid())), "yes");
    EXPECT_EQ(ours.order("watch name=a holders=1"), "yes");
    theirs.take(permit);
    EXPECT_FALSE(theirs.try_take(permit));
}

TEST_P(TwoReleases, TheOtherCountsAWeightAndWaitsBehindAHeavyWaiter) {
    if (form == Form::quorum) GTEST_SKIP() << "a quorum refuses weights";
    const std::string light = lock_of("semaphore", "a") + " permits=4";
    const std::string heavy = lock_of("weighted", "a") + " permits=4 weight=3";
    const auto first = ours.take(heavy);
    const auto old = theirs.take(light);
    EXPECT_FALSE(theirs.try_take(light));
    const auto holders =
        " holder=" + std::to_string(ours.pid()) + " holder=" + std::to_string(theirs.pid());
    EXPECT_TRUE(comes_to_see(theirs, "a", shown(LockKind::semaphore) + " permits=4" + holders));

    const auto second = ours.ask(heavy);
    await_places("a", 1);
    old.release();
    EXPECT_EQ(theirs.ask(light, 300ms).outcome(), 0U);
    first.release();
    EXPECT_NE(second.outcome(), 0U);
    theirs.take(light);
}

TEST_P(TwoReleases, AResizedSemaphoreAdmitsEachByItsOwnCount) {
    const std::string before = lock_of("semaphore", "a") + " permits=2";
    const std::string after = lock_of("semaphore", "a") + " permits=3 resizable=1";
    const auto first = ours.take(after);
    theirs.take(before);
    EXPECT_FALSE(theirs.try_take(before));
    const auto third = ours.take(after);
    EXPECT_FALSE(ours.try_take(after));
    third.release();
    first.release();
    theirs.take(before);
}

TEST_P(TwoReleases, TheOtherSharesWithADowngradedWriterAndWaitsOutATransfer) {
    const auto reader = ours.take(lock_of("downgraded", "a"));
    theirs.take(lock_of("reader", "a")).release();
    EXPECT_FALSE(theirs.try_take(lock_of("writer", "a")));

    const std::string claim = ours.order("transfer name=b");
    const auto waiter = theirs.ask(lock_of("mutex", "b"));
    await_places("b", 1);
    const auto adopted = ours.take(lock_of("adopted", "b") + " claim=" + claim);
    EXPECT_TRUE(waiter.is_waiting());
    adopted.release();
    EXPECT_GT(waiter.outcome(), adopted.outcome());
}

// Release 1.1 knows no grace. It has let go again, so only the token counter shows its turn.
TEST(Restart, ALockThatRelease1_1WasGrantedMeanwhileIsNotTakenBack) {
    Server server;
    Puppet old{Release::v1_1, Form::plain, {server.url()}};
    const Leash leash;
    const Lease lease = Client{server.url(), leash.on({})}.mutex("a", renewed(10min)).acquire();
    leash.pull();
    server.restart();
    old.take(lock_of("mutex", "a")).release();
    leash.let_go();
    EXPECT_TRUE(eventually([&] { return !lease.held(); }));
    EXPECT_TRUE(server.lock_keys().empty());
}

TEST(Restart, ALockThatWasTakenBackIsBusyToRelease1_1) {
    Server server;
    const Lease lease = Client{server.url()}.mutex("a", renewed(10min)).acquire();
    server.restart();
    ASSERT_TRUE(eventually([&] { return !server.lock_keys().empty(); }));
    Puppet old{Release::v1_1, Form::plain, {server.url()}};
    EXPECT_FALSE(old.try_take(lock_of("mutex", "a")));
    EXPECT_TRUE(lease.held());
}

}  // namespace
}  // namespace redlock::test
