#include <algorithm>
#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "scene.hpp"
#include "support/command_log.hpp"

// Thousands of one client's callers that wait for one name.

namespace redlock::test {
namespace {

/// Callers that each release the lock as soon as they get it. Those left are cancelled at the end.
class Crowd {
public:
    void add(const Acquirable& lock, std::size_t count) {
        for (; count > 0; --count) {
            auto on_result = [record = record_, number = calls_.size()](AcquireResult result) {
                Lease lease;
                if (error_of([&] { lease = result.get(); }) != Errc{}) return;
                const std::lock_guard guard{record->mutex};
                if (lease) record->served.push_back(number);
            };
            calls_.push_back(lock.async_acquire(std::chrono::milliseconds::max(), on_result));
        }
    }

    /// The numbers of the callers that have had the lock, in that order.
    std::vector<std::size_t> served() const {
        const std::lock_guard guard{record_->mutex};
        return record_->served;
    }
    ::testing::AssertionResult all_are_served() const {
        const bool all = eventually([&] { return served().size() == calls_.size(); }, 2min);
        return ::testing::AssertionResult{all} << served().size() << " of " << calls_.size();
    }

private:
    struct Record {
        std::mutex mutex;
        std::vector<std::size_t> served;
    };
    std::shared_ptr<Record> record_ = std::make_shared<Record>();
    std::vector<PendingAcquire> calls_;
};

class Crowds : public Scene {
protected:
    /// Waits until a script with at least so many words has named the queue of each of these locks.
    /// A holder's renewal does not name the queue.
    void await_refreshes(const std::vector<std::string>& names, std::ptrdiff_t words = 0) const {
        CommandLog log{redis.server(0)};
        std::set<std::string> missing{names.begin(), names.end()};
        wait_for("a refresh of each lock", [&] {
            for (const auto& command : log.take()) {
                if (std::count(command.begin(), command.end(), '"') / 2 < words) continue;
                for (const auto& name : names) {
                    if (contains(command, "queue:" + name + '"')) missing.erase(name);
                }
            }
            return missing.empty();
        });
    }

    /// How many scripts name each lock while no reply gets through, for longer than a refresh.
    std::vector<std::size_t> unanswered_scripts(const std::vector<std::string>& names) {
        client.ping();
        detour.each([](Proxy& proxy) { proxy.hold(Flow::replies); });
        CommandLog log{redis.server(0)};
        std::this_thread::sleep_for(1200ms);
        const auto commands = log.take();
        detour.each([](Proxy& proxy) { proxy.pass(); });
        std::vector<std::size_t> counts(names.size());
        for (const auto& command : commands) {
            for (std::size_t i = 0; i < names.size(); ++i) {
                counts[i] += contains(command, "\"lock:" + names[i] + '"') ? 1U : 0U;
            }
        }
        return counts;
    }

    Detour detour{redis};
    Client client = detour.client(patient());
    /// A quorum runs each script five times.
    const std::size_t many = GetParam() == Topology::quorum ? 100 : 1000;
};
REDLOCK_TEST_ON(Crowds, Topology::single, Topology::quorum);

TEST_P(Crowds, OfEveryKindHaveOnePlaceAndOneRefreshAndAreAllServed) {
    const std::vector<std::string> names{"mutex", "writer", "reader", "permit", "multi", "period"};
    std::vector<Lease> gates;
    gates.reserve(names.size());
    for (const auto& name : names) gates.push_back(alice.mutex(name).acquire());
    std::deque<Crowd> crowds;
    const auto gather = [&](const Acquirable& lock) {
        crowds.emplace_back().add(lock, many);
        // A wait that ends as busy shows that the crowd has had its refusal.
        EXPECT_FALSE(lock.try_acquire_for(1ms).held());
    };
    gather(client.mutex("mutex"));
    gather(client.shared_mutex("writer"));
    gather(client.shared_mutex("reader").readers());
    gather(client.semaphore("permit", 20));
    gather(client.multi_mutex({"multi", "multi+"}));
    gather(client.once_per_period("period", 1h));
    for (const auto& name : names) await_places(name, 1);

    await_refreshes(names);
    const auto scripts = unanswered_scripts(names);
    for (std::size_t i = 0; i < names.size(); ++i) EXPECT_LE(scripts[i], 1U) << names[i];
    EXPECT_TRUE(is_free(client.mutex("another")));

    crowds.pop_back();  // A period serves only one.
    gates.clear();
    for (const auto& crowd : crowds) EXPECT_TRUE(crowd.all_are_served());
    EXPECT_TRUE(nothing_is_left());
}

TEST_P(Crowds, CostAnotherLeaseOfTheirClientNothing) {
    const auto gate = alice.mutex("a").acquire();
    const auto other = client.mutex("other", renewed(3s)).acquire();
    Crowd crowd;
    crowd.add(client.semaphore("a", 20), 5000);
    EXPECT_FALSE(bob.mutex("other").try_acquire_for(3500ms).held());
    EXPECT_TRUE(other.held());
}

using FairCrowds = Crowds;
REDLOCK_TEST_ON(FairCrowds, Topology::single);

TEST_P(FairCrowds, HaveAPlaceEachAndAreServedInOrder) {
    const auto expect_order = [&](const Acquirable& ours, const Acquirable& theirs) {
        auto gate = alice.mutex("a").acquire();
        Crowd crowd;
        crowd.add(ours, 1000);
        await_places("a", 1000);
        crowd.add(theirs, 1);
        await_places("a", 1001);
        crowd.add(ours, 1000);
        await_places("a", 2001);
        gate.release();
        ASSERT_TRUE(crowd.all_are_served());
        const auto served = crowd.served();
        EXPECT_TRUE(std::is_sorted(served.begin(), served.end()));
        EXPECT_TRUE(nothing_is_left());
    };
    const auto carol = new_client();
    expect_order(carol.mutex("a", fair()), bob.mutex("a", fair()));
    expect_order(carol.semaphore("a", 1, fair()), bob.semaphore("a", 1, fair()));
}

TEST_P(FairCrowds, HaveOneRefreshBesideTheAttemptOfTheFirst) {
    const auto gate = alice.mutex("a").acquire();
    Crowd crowd;
    crowd.add(client.shared_mutex("a", fair()).readers(), many);
    await_places("a", many);
    await_refreshes({"a"}, 100);  // Only a refresh of many places is so long.
    EXPECT_LE(unanswered_scripts({"a"})[0], 2U);
}

// Places behind a live head never expire, so those that go were left.
TEST_P(FairCrowds, LeaveNoPlaceWhenCancelled) {
    const auto gate = alice.mutex("a").acquire();
    const Waiter head{bob.mutex("a", fair())};
    await_places("a", 1);
    {
        Crowd crowd;
        crowd.add(client.mutex("a", fair()), many / 2);
        crowd.add(client.semaphore("a", 3, fair()), many / 2);
        await_places("a", many + 1);
    }
    await_places("a", 1);
    EXPECT_FALSE(head.done());
}

TEST_P(FairCrowds, TakeNewPlacesWhenTheirsAreLost) {
    auto gate = alice.mutex("a").acquire();
    Crowd crowd;
    crowd.add(client.mutex("a", fair()), 400);
    await_places("a", 400);
    Command remove = redis.server(0).lock_keys("*}*:a");
    ASSERT_EQ(remove.size(), 2U);
    remove.insert(remove.begin(), "DEL");
    redis.server(0).command(remove);
    await_places("a", 400);
    gate.release();
    EXPECT_TRUE(crowd.all_are_served());
    EXPECT_TRUE(nothing_is_left());
}

}  // namespace
}  // namespace redlock::test
