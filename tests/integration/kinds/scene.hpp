#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <redlock/redlock.hpp>

#include "support/deployment.hpp"
#include "support/eventually.hpp"
#include "support/expectations.hpp"

#define REDLOCK_TEST_ON(suite, ...) REDLOCK_INSTANTIATE(suite, ::testing::Values(__VA_ARGS__))

namespace redlock::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A third of the default lease: what happens within it did not wait for an expiry.
inline constexpr std::chrono::milliseconds soon{10'000};
/// This many waits in a row end `soon` only if none is left to its refresh, once a second.
inline constexpr int more_than_polling_allows = 20;

LockOptions fair();

/// An asynchronous acquire, cancelled when destroyed.
class Waiter {
public:
    explicit Waiter(const Acquirable& lock,
                    std::chrono::milliseconds wait = std::chrono::milliseconds::max());

    bool done() const { return outcome_->done; }
    bool cancel() const { return pending_.cancel(); }
    /// Throws the call's error, or another if it does not end `soon`.
    Lease take();

private:
    struct Outcome {
        AcquireResult result;
        std::atomic<bool> done{false};
    };
    std::shared_ptr<Outcome> outcome_ = std::make_shared<Outcome>();
    PendingAcquire pending_;
};

/// Counts the threads that are inside a section at once.
class Occupancy {
public:
    void visit(std::chrono::microseconds stay = 100us);
    int inside() const { return inside_; }
    int most() const { return most_; }

private:
    std::atomic<int> inside_{0};
    std::atomic<int> most_{0};
};

/// Threads that repeat a step for as long as this object lives.
class Background {
public:
    Background(std::size_t threads, std::function<void(std::size_t)> step);
    ~Background();

    std::size_t steps() const { return steps_; }

private:
    struct Running;
    std::atomic<std::size_t> steps_{0};
    std::unique_ptr<Running> running_;
};

/// A path of its own to a single server or a quorum, so that faults hit only some clients.
class Detour {
public:
    explicit Detour(const Deployment& deployment);

    Client client(const ClientOptions& options = Deployment::client_options()) const;
    Proxy& to(std::size_t server) const { return *proxies_.at(server); }
    void each(const std::function<void(Proxy&)>& change) const;
    /// What the servers see when a process is killed: its connections close for good.
    void sever() const;

private:
    std::vector<std::unique_ptr<Proxy>> proxies_;
};

/// An empty deployment and two clients of it.
class Scene : public ::testing::TestWithParam<Topology> {
protected:
    explicit Scene(bool proxied = false);

    Client new_client() const { return redis.client(patient()); }
    /// Waits until the name's queue has this many places.
    void await_places(const std::string& name, std::size_t count) const;
    /// Waits until some client listens for wake-ups on each server that keeps the name.
    void await_subscriber(const std::string& name) const;
    /// Whether any server has the name's key.
    bool is_taken(const std::string& name) const;
    /// Whether all keys go `soon`.
    ::testing::AssertionResult nothing_is_left() const;
    /// The most that any one master has run of these commands, also from scripts.
    long long calls(const std::vector<std::string>& commands = {"eval", "evalsha"}) const;
    /// Takes the name as another library does, and gives it back without a word.
    bool foreign_try_lock(const std::string& name, std::chrono::milliseconds lease = 60s) const;
    void foreign_unlock(const std::string& name) const;
    /// Polls for "a" in that way once the users are under way, and expects to be alone with it.
    void expect_a_foreign_turn(const Background& users, Occupancy& section) const;

    Deployment& redis;
    Client alice = new_client();
    Client bob = new_client();
};

}  // namespace redlock::test
