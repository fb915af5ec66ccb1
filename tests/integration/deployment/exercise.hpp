#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <redlock/redlock.hpp>

#include "support/deployment.hpp"
#include "support/expectations.hpp"

// Work to put a deployment through.

namespace redlock::test {

using namespace std::chrono_literals;

/// Most tests here lock the name "job", which has this key.
inline const std::string job_key = "lock:job";

/// Waits out an outage, and throws if the lock stays busy.
Lease take(const Acquirable& lock);
/// Starts to wait for the lock, and returns once the client has a place in the name's queue.
std::future<Lease> queue_for(const Client& client, const std::string& name);
/// Whether the watchdog renews the lease from now on.
bool is_renewed(const LeaseView& lease);
/// Keeps the holder of the mutex "job" from every server, so that it can neither learn of a loss
/// nor mend it. The deployment must be proxied.
void cut_off_holder(const Deployment& redis);
enum class Listing { included, left_out };
/// Checks that each kind of lock can be taken, extended, waited for, inspected and released.
void use_every_kind(const Client& alice, const Client& bob, Listing listing = Listing::included);

/// Clients that take turns at the mutex "job", and check that none overlap and that tokens rise.
class Contention {
public:
    explicit Contention(const Deployment& redis);
    Contention(const Contention&) = delete;
    Contention& operator=(const Contention&) = delete;
    ~Contention();

    /// Whether they go on to take many more turns.
    bool progresses() const;

private:
    void contend(const Mutex& mutex);

    std::atomic<bool> stop_{false};
    std::atomic<int> turns_{0};
    std::atomic<int> inside_{0};
    std::atomic<std::uint64_t> last_token_{0};
    std::future<void> threads_;
};

}  // namespace redlock::test
