// The user's code on the callback thread, at its worst.

#include <atomic>
#include <future>
#include <map>
#include <thread>

#include "integration/suite/fixtures.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

class Callbacks : public OneServer {
protected:
    /// The extension finds the key gone, so the loss need not wait for a renewal.
    void lose(const Lease& lease) const {
        delete_key(Kind::mutex);
        EXPECT_FALSE(lease.extend(60s));
    }

    /// Returns once a loss callback of the lease is running. It runs until `unblocked`.
    void lose_and_block(const Lease& lease) {
        lease.on_lost([this] {
            started = true;
            EXPECT_TRUE(becomes_true(unblocked));
            finished = true;
        });
        lose(lease);
        ASSERT_TRUE(becomes_true(started));
    }

    static bool becomes_true(const std::atomic<bool>& flag) {
        return eventually([&] { return flag.load(); });
    }

    Lease acquire() const { return mine(Kind::mutex).leases().acquire(); }

    std::atomic<bool> started{false};
    std::atomic<bool> unblocked{false};
    std::atomic<bool> finished{false};
};

TEST_F(Callbacks, ABlockedOneDelaysNeitherRenewalNorOtherLocks) {
    const auto bystanders = hold_each(kinds({Kind::mutex}), renewed(short_lease));
    const auto lease = acquire();
    lose_and_block(lease);
    std::this_thread::sleep_for(short_lease + 100ms);
    for (const auto& hold : bystanders) EXPECT_TRUE(hold);
    EXPECT_EQ(client.mutex(name).acquire().release(), ReleaseStatus::released);
    EXPECT_FALSE(finished);
    unblocked = true;
}

TEST_F(Callbacks, HeldTurnsFalseOnTimeWhileOneIsBlocked) {
    const auto lease = acquire();
    lose_and_block(lease);
    const auto brief = client.mutex(name, fixed(300ms)).acquire();
    std::this_thread::sleep_until(brief.valid_until() + 1ms);
    EXPECT_FALSE(brief);
    unblocked = true;
}

TEST_F(Callbacks, ReleaseWaitsForOneThatIsRunning) {
    auto lease = acquire();
    lose_and_block(lease);
    auto release = std::async(std::launch::async, [&] {
        lease.release();
        return finished.load();
    });
    EXPECT_EQ(release.wait_for(100ms), std::future_status::timeout);
    unblocked = true;
    EXPECT_TRUE(release.get());
}

TEST_F(Callbacks, NoneStartsAfterTheRelease) {
    const auto blocker = acquire();
    lose_and_block(blocker);
    std::atomic<int> calls{0};
    auto hold = mine(Kind::writer).take();
    hold.on_lost([&] { ++calls; });
    delete_key(Kind::writer);
    EXPECT_FALSE(hold.lease().extend(60s));
    hold.release();
    hold.on_lost([&] { ++calls; });

    unblocked = true;
    mine(Kind::reader).take();
    events.await(EventType::released, name_for(Kind::reader));
    EXPECT_EQ(calls, 0);
}

TEST_F(Callbacks, OneThatThrowsIsReportedAndTheNextStillRuns) {
    const auto lease = acquire();
    lease.on_lost([] { throw std::runtime_error{"out of paper"}; });
    lease.on_lost([] { throw 42; });
    lease.on_lost([&] { finished = true; });
    lose(lease);
    EXPECT_TRUE(becomes_true(finished));
    const auto report = events.await(EventType::callback_threw, name_for(Kind::mutex));
    EXPECT_TRUE(mentions(report.message, "out of paper"));
}

TEST_F(Callbacks, OneMayUnlockReleaseItsOwnLeaseAndLockAgain) {
    auto locked = mine(Kind::locked_mutex).lockable();
    const std::lock_guard guard{locked};
    auto lease = acquire();
    lose(lease);
    lease.view().on_lost([&] {
        locked.unlock();
        EXPECT_EQ(lease.release(), ReleaseStatus::lost);
        EXPECT_EQ(acquire().release(), ReleaseStatus::released);
        finished = true;
    });
    EXPECT_TRUE(becomes_true(finished));
    events.await(EventType::not_holder, name_for(Kind::locked_mutex));
    EXPECT_TRUE(is_busy(Kind::locked_mutex));
}

TEST_F(Callbacks, OneMayDestroyTheLastOwnerOfItsClient) {
    auto lease = acquire();
    auto bystander = client.mutex(name).acquire();
    lose(lease);
    client = other;
    lease.view().on_lost([&] {
        bystander = {};
        lease = {};
        finished = true;
    });
    EXPECT_TRUE(becomes_true(finished));
}

TEST_F(Callbacks, AnObserverThatThrowsStillGetsEveryEventByTheClientsEnd) {
    std::vector<EventType> told;
    auto options = patient();
    options.observer = [&](const Event& event) {
        if (event.name == name) told.push_back(event.type);
        throw std::runtime_error{"out of paper"};
    };
    EXPECT_EQ(servers.client(options).mutex(name).acquire().release(), ReleaseStatus::released);
    EXPECT_EQ(told, (std::vector{EventType::requested, EventType::acquired, EventType::released}));
}

TEST_F(Callbacks, AnObserverFarBehindMissesWholeRequestsAndDelaysNoLoss) {
    using Story = std::vector<EventType>;
    constexpr std::size_t requests = 35'000;  // Of three events each.
    std::map<std::uint64_t, Story> stories;
    std::size_t warnings = 0;
    std::size_t stories_before_the_loss = requests;
    auto options = patient();
    options.observer = [&](const Event& event) {
        EXPECT_TRUE(eventually([&] { return unblocked.load(); }, 10 * patience));
        if ((event.name == name || event.name == name + "early") &&
            event.type != EventType::renewed) {
            stories[event.id].push_back(event.type);
        }
        if (event.type == EventType::warning && contains(event.message, "behind")) ++warnings;
    };
    {
        const auto watched = servers.client(options);
        const auto doomed = watched.mutex(name_for(Kind::mutex)).acquire();
        doomed.on_lost([&] {
            stories_before_the_loss = stories.size();
            finished = true;
        });
        // One request that begins before the backlog is full and ends after.
        auto early = watched.mutex(name + "early").acquire();
        const auto pooled = watched.pool().mutex(name);
        for (std::size_t turn = 0; turn < requests; ++turn) pooled.acquire().release();
        early.release();
        lose(doomed);
        unblocked = true;
        EXPECT_TRUE(becomes_true(finished));
    }
    EXPECT_EQ(stories_before_the_loss, 0U);
    EXPECT_EQ(warnings, 1U);
    EXPECT_GT(stories.size(), 33'000U);
    EXPECT_LT(stories.size(), requests);
    const Story whole{EventType::requested, EventType::acquired, EventType::released};
    for (const auto& [id, story] : stories) ASSERT_EQ(story, whole) << "request " << id;
}

}  // namespace
}  // namespace redlock::test
