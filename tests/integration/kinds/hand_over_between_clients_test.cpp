#include <future>
#include <mutex>
#include <optional>
#include <thread>

#include "scene.hpp"
#include "support/command_log.hpp"

// A release that grants the lock to the next waiter, in another client.

namespace redlock::test {
namespace {

enum class Way { mutex, recursive, permit };

/// Waits for a lock and holds it, on a thread of its own, as a recursive mutex needs.
class Contender {
public:
    Contender(const Client& client, Way way, const std::string& name,
              const LockOptions& options = {}, std::chrono::milliseconds wait = patience)
        : thread_{[this, client, way, name, options, wait] {
              const auto keep = [&](const LeaseView& lease) {
                  outcome_.set_value(lease);
                  if (lease.token() != 0) finished_.wait();
              };
              const auto error = error_of([&] {
                  if (way == Way::permit) {
                      return keep(client.semaphore(name, 1, options).try_acquire_for(wait).view());
                  }
                  if (way == Way::mutex) {
                      return keep(client.mutex(name, options).try_acquire_for(wait).view());
                  }
                  auto mutex = client.recursive_mutex(name, options);
                  const std::unique_lock lock{mutex, wait};
                  keep(mutex.lease());
              });
              if (error != Errc{}) keep({});
          }} {}
    ~Contender() { release(); }

    bool ends_within(std::chrono::milliseconds time) const {
        return result_.wait_for(time) == std::future_status::ready;
    }
    /// Waits for the end of the call. The view is empty if that got no lock.
    LeaseView lease() const { return result_.get(); }
    void release() {
        if (!thread_.joinable()) return;
        finish_.set_value();
        thread_.join();
    }

private:
    std::promise<LeaseView> outcome_;
    std::shared_future<LeaseView> result_ = outcome_.get_future();
    std::promise<void> finish_;
    std::future<void> finished_ = finish_.get_future();
    std::thread thread_;
};

class HandOver : public Scene {
protected:
    using Scene::Scene;

    /// Plays a round for each way, on a new name that `holder` has. A round returns false if it
    /// proved nothing, as when a refresh came in between, and is then played again.
    void for_each_way(const std::function<bool()>& round) {
        for (const Way each : {Way::mutex, Way::recursive, Way::permit}) {
            way = each;
            SCOPED_TRACE("way " + std::to_string(static_cast<int>(way)));
            const auto is_conclusive = [&] {
                name = "a" + std::to_string(++rounds_);
                key = "lock:" + name;
                holder.emplace(alice, way, name);
                EXPECT_TRUE(holder->lease().held());
                return round() || HasFailure();
            };
            ASSERT_TRUE(eventually(is_conclusive));
        }
    }

    /// The standing offers in the name's queue.
    std::vector<std::string> offers() const {
        const Server& server = *redis.owners(key).at(0);
        std::vector<std::string> found;
        for (const auto& waiters : server.keys("*}waiters:" + name)) {
            const auto fields = server.command({"HGETALL", waiters}).strings();
            for (std::size_t i = 0; i < fields.size(); i += 2) {
                if (fields[i][0] == '+' && !fields[i + 1].empty()) found.push_back(fields[i + 1]);
            }
        }
        return found;
    }
    void await_offers(std::size_t count) const {
        wait_for("an offer", [&] { return offers().size() == count; });
        await_subscriber(name);
    }
    long long time_left() const { return redis.command(key, {"PTTL", key}).integer; }

    /// Releases, and counts the attempts that the waiter makes from then until it has the lock.
    std::size_t attempts_after_release(const Contender& waiter) {
        std::vector<CommandLog> logs;
        for (const Server* server : redis.owners(key)) logs.emplace_back(*server);
        holder->release();
        EXPECT_TRUE(waiter.lease().held());
        EXPECT_GT(waiter.lease().token(), holder->lease().token());
        std::size_t attempts = 0;
        for (auto& log : logs) {
            for (const auto& command : log.take()) {
                attempts += contains(command, "\"queue\"") || contains(command, "\"any\"") ||
                                    contains(command, "\"poll\"")
                                ? 1U
                                : 0U;
            }
        }
        return attempts;
    }
    void expect_no_hand_over(const Client& client, const LockOptions& options) {
        for_each_way([&] {
            // The first wait makes the client subscribe, which costs an attempt of its own.
            Contender{client, way, name, options, 50ms}.release();
            await_places(name, 0);
            const Contender waiter{client, way, name, options};
            await_places(name, 1);
            EXPECT_TRUE(offers().empty() || GetParam() == Topology::least_acl);
            EXPECT_GT(attempts_after_release(waiter), 0U);
            return true;
        });
    }

    Way way{};
    std::string name;
    std::string key;
    std::optional<Contender> holder;

private:
    int rounds_ = 0;
};
REDLOCK_TEST_ON(HandOver, Topology::single, Topology::cluster);

TEST_P(HandOver, CostsTheWaiterNoCommandAndGivesTheWholeLease) {
    for_each_way([&] {
        Contender waiter{bob, way, name, renewed(10min)};
        await_offers(1);
        if (attempts_after_release(waiter) > 0) return false;
        EXPECT_GT(waiter.lease().valid_until(), Clock::now() + 9min);
        EXPECT_GT(time_left(), 9 * 60'000);
        waiter.release();
        EXPECT_TRUE(nothing_is_left());
        return true;
    });
}

TEST_P(HandOver, IsNotMadeWhileACallerWithoutAPlaceKeepsAsking) {
    for_each_way([&] {
        const Contender waiter{bob, way, name};
        await_offers(1);
        const Client poller = new_client();
        const auto polled_at = Clock::now();
        EXPECT_EQ(Contender(poller, way, name, {}, 0ms).lease().token(), 0U);
        const std::size_t attempts = attempts_after_release(waiter);
        if (Clock::now() - polled_at >= 1s) return false;
        EXPECT_GT(attempts, 0U);
        return true;
    });
}

TEST_P(HandOver, IsNotMadeToALeaseThatEnds) {
    expect_no_hand_over(bob, fixed(1min));
    LockOptions counted;
    counted.max_renewals = 5;
    expect_no_hand_over(bob, counted);
}

TEST_P(HandOver, AnotherLibrarysPollerGetsATurn) {
    const std::vector<Client> clients{alice, bob, new_client(), new_client()};
    Occupancy section;
    const Background users{clients.size(), [&](std::size_t index) {
                               const auto lease = clients[index].mutex("a").acquire();
                               section.visit(1ms);
                           }};
    expect_a_foreign_turn(users, section);
}

using NoHandOver = HandOver;
REDLOCK_TEST_ON(NoHandOver, Topology::quorum, Topology::least_acl);

TEST_P(NoHandOver, OnAQuorumOrWithoutChannels) { expect_no_hand_over(bob, {}); }

using ReplicatedHandOver = HandOver;
REDLOCK_TEST_ON(ReplicatedHandOver, Topology::cluster);

TEST_P(ReplicatedHandOver, IsNotMadeWithMinReplicas) {
    auto options = patient();
    options.min_replicas = 1;
    expect_no_hand_over(redis.client(options), {});
}

/// A proxy before each server can alter the messages that grant a lock.
class HandOverMessages : public HandOver {
protected:
    HandOverMessages() : HandOver{true} {}
    void TearDown() override { redis.heal(); }

    /// Lets `change` alter each chunk that has a grant, and keeps the last grant.
    void on_grants(const std::function<void(std::string&)>& change) {
        const auto filter = [this, change](std::string& chunk) {
            // A grant is also in the stream to a replica, but not as a message.
            const auto lines = split(chunk, '\n');
            const auto text = [&](std::size_t at) { return split(lines[at], '\r').at(0); };
            for (std::size_t at = 4; at < lines.size(); ++at) {
                if (lines[at][0] != '=' || !contains(text(at - 4), "message")) continue;
                const std::lock_guard guard{mutex_};
                grant_ = {text(at - 4) == "smessage" ? "SPUBLISH" : "PUBLISH", text(at - 2),
                          text(at)};
                change(chunk);
                break;
            }
            return true;
        };
        for (std::size_t i = 0; i < redis.size(); ++i) redis.proxy(i).filter(Flow::replies, filter);
    }
    /// The command that publishes it again.
    Command take_grant() {
        const std::lock_guard guard{mutex_};
        return std::exchange(grant_, {});
    }

private:
    std::mutex mutex_;
    Command grant_;
};
REDLOCK_TEST_ON(HandOverMessages, Topology::single, Topology::sentinel, Topology::cluster);

TEST_P(HandOverMessages, ALostGrantIsFoundByTheNextRefresh) {
    on_grants([](std::string& chunk) { chunk.clear(); });
    for_each_way([&] {
        Contender waiter{bob, way, name};
        await_offers(1);
        const auto attempts = attempts_after_release(waiter);
        EXPECT_EQ(alice.inspect(name).holders.size(), 1U);
        waiter.release();
        EXPECT_TRUE(nothing_is_left());
        return !take_grant().empty() && attempts == 1;
    });
}

TEST_P(HandOverMessages, AGrantThatComesAgainMakesNoSecondHold) {
    on_grants([](std::string& chunk) { chunk += chunk; });
    for_each_way([&] {
        Contender waiter{bob, way, name};
        await_offers(1);
        take_grant();  // That of the last round may be for another node.
        holder->release();
        EXPECT_TRUE(waiter.lease().held());
        const Command grant = take_grant();
        if (grant.empty()) return false;
        const Contender second{bob, way, name};
        await_offers(1);
        EXPECT_EQ(redis.command(key, grant).integer, 1);
        EXPECT_FALSE(second.ends_within(100ms));
        EXPECT_TRUE(waiter.lease().held());
        waiter.release();
        EXPECT_GT(second.lease().token(), waiter.lease().token());
        return true;
    });
}

/// `carol` reaches the server through a proxy, and has subscribed.
class HandOverFaults : public HandOver {
protected:
    Client subscribed_client() {
        const auto listeners = [&] { return redis.server(0).command({"PUBSUB", "CHANNELS"}); };
        Client client{proxy.url(), patient()};
        const auto gate = client.semaphore("gate", 1).acquire();
        const Waiter waiter{client.semaphore("gate", 1)};
        const auto owner = redis.server(0).command({"ZRANGE", "lock:gate", "-1", "-1"}).strings();
        const auto id = split(split(owner.at(0), ' ').at(1), ':').at(0);
        wait_for("the subscription",
                 [&] { return contains(join(listeners().strings(), " "), id); });
        channel = "lock:~redlock~wake:" + id;
        return client;
    }

    /// Hands the lock to a waiter that hears nothing, and that then goes by `leave`.
    bool passes_on_after(const std::function<void()>& leave) {
        await_places(name, 1);
        carol.ping();  // Her refusal comes before this reply, and must not be held back.
        const Contender next{bob, way, name};
        const auto both_wait = [&] { return offers().size() == 2; };
        const bool staged = eventually(both_wait, 1s);
        proxy.hold(Flow::replies);
        holder->release();
        // Now no expiry can stand in for the waiter's release.
        const auto members = way == Way::permit
                                 ? redis.command(key, {"ZRANGEBYSCORE", key, "0", "+inf"}).strings()
                                 : std::vector<std::string>{};
        for (const auto& member : members) redis.command(key, {"ZADD", key, "XX", "9e12", member});
        const bool handed = redis.command(key, {"PERSIST", key}).integer == 1;
        const bool conclusive = staged && handed && !next.ends_within(0ms);
        leave();
        EXPECT_TRUE(next.ends_within(soon));
        proxy.pass();
        return conclusive;
    }

    std::string channel;
    Proxy proxy{redis.server(0).port()};
    Client carol = subscribed_client();
};
REDLOCK_TEST_ON(HandOverFaults, Topology::single);

TEST_P(HandOverFaults, TheWholeLeaseIsGivenAndCountsFromTheWaitersRequest) {
    for_each_way([&] {
        Contender waiter{carol, way, name};
        await_offers(1);
        proxy.hold(Flow::requests);
        const auto asked_by = Clock::now();
        std::this_thread::sleep_for(50ms);
        holder->release();
        const bool handed = waiter.ends_within(500ms);
        if (handed) {
            EXPECT_LT(waiter.lease().valid_until(), asked_by + 29'700ms);
            EXPECT_GT(waiter.lease().valid_until(), asked_by + 29s);
            EXPECT_GT(time_left(), 20'000);
        }
        proxy.pass();
        return handed;
    });
}

TEST_P(HandOverFaults, AGrantThatArrivesAfterAnotherTookTheLockIsNeverHeld) {
    for_each_way([&] {
        Contender waiter{carol, way, name, renewed(500ms)};
        await_offers(1);
        // With its latest request unanswered the waiter makes no other, so the grant names that.
        proxy.hold(Flow::replies);
        wait_for("a refresh", [&] { return proxy.pending(Flow::replies) > 0; });
        holder->release();
        const bool handed = is_taken(name);
        Contender other{bob, way, name};
        EXPECT_TRUE(other.lease().held());
        proxy.pass();
        wait_for("the waiter", [&] { return waiter.ends_within(0ms) || offers().size() == 1; });
        EXPECT_FALSE(waiter.ends_within(50ms));
        other.release();
        EXPECT_GT(waiter.lease().token(), other.lease().token());
        return handed;
    });
}

TEST_P(HandOverFaults, AWaiterThatTimesOutPassesItsGrantOn) {
    for_each_way([&] {
        const Contender waiter{carol, way, name, {}, 900ms};
        return passes_on_after([&] { static_cast<void>(waiter.lease()); }) &&
               waiter.lease().token() == 0;
    });
}

TEST_P(HandOverFaults, AWaiterThatIsCancelledPassesItsGrantOn) {
    for_each_way([&] {
        if (way == Way::recursive) return true;  // It has no asynchronous call.
        const auto waiter =
            way == Way::mutex ? Waiter{carol.mutex(name)} : Waiter{carol.semaphore(name, 1)};
        return passes_on_after([&] { EXPECT_TRUE(waiter.cancel()); });
    });
}

TEST_P(HandOverFaults, AWaiterWhoseClientClosesPassesItsGrantOn) {
    for_each_way([&] {
        const auto client = subscribed_client();
        const Contender waiter{client, way, name};
        return passes_on_after([&] { client.close(); });
    });
}

TEST_P(HandOverFaults, AHeadThatHasBeenFrozenForASecondIsHandedNothing) {
    for_each_way([&] {
        const Contender head{carol, way, name, renewed(10min)};
        await_offers(1);
        Contender next{bob, way, name};
        await_offers(2);
        proxy.hold(Flow::both);
        std::this_thread::sleep_for(1s);
        holder->release();
        EXPECT_TRUE(next.ends_within(soon));
        proxy.pass();
        EXPECT_FALSE(head.ends_within(100ms));
        next.release();
        return true;
    });
}

TEST_P(HandOverFaults, AKilledHeadIsHandedNothing) {
    for_each_way([&] {
        const auto client = subscribed_client();
        const Contender head{client, way, name, renewed(10min)};
        await_offers(1);
        const Contender next{bob, way, name};
        await_offers(2);
        proxy.refuse();
        proxy.cut();
        wait_for("the end of the subscription", [&] {
            return redis.command(key, {"PUBSUB", "NUMSUB", channel}).elements.at(1).integer == 0;
        });
        holder->release();
        const bool left_free = !is_taken(name);
        EXPECT_TRUE(next.ends_within(soon));
        client.close();
        proxy.heal();
        return left_free;
    });
}

TEST_P(HandOverFaults, TheAgeOfAHoldIsNotThatOfALongWaitBeforeIt) {
    auto gate = alice.mutex("a").acquire();
    const auto start = Clock::now();
    Waiter waiter{carol.mutex("a")};
    EXPECT_FALSE(alice.mutex("a").try_acquire_for(7s).held());
    gate.release();
    const auto lease = waiter.take();
    const auto age = alice.inspect("a").holders.at(0).age;
    EXPECT_LT(age.value_or(1h), Clock::now() - start - 4s);
}

}  // namespace
}  // namespace redlock::test
