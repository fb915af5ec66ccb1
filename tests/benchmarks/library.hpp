#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <redlock/redlock.hpp>

#include "workload.hpp"

// Ways to drive redlock that several workloads share.

namespace bench {

/// A connected client of the servers in the setting `ports`. More than one make a quorum.
redlock::Client connect_to(const Settings& settings, redlock::ClientOptions options = {});

/// Takes a lease from each of `lock(0)` to `lock(count - 1)`, and keeps them for ever: releasing
/// them would take a round trip each, and the server is thrown away.
const std::vector<redlock::Lease>& keep_leases(
    std::size_t count, const std::function<redlock::Acquirable(std::size_t)>& lock);

/// A lease of 3 s on a name that nobody else wants. It is lost if its renewals are held up.
redlock::Lease short_lease(const redlock::Client& client);

/// Like `acquire()`, but it asks again after `unavailable`, which overload can cause.
redlock::Lease acquire_through_outages(const redlock::Mutex& mutex);

/// Holds each lease for a fixed time, then releases it on a thread of its own, so that the client's
/// callback thread never waits for Redis. Thread-safe. Its destructor waits for the last release.
class Releaser {
public:
    explicit Releaser(std::chrono::milliseconds hold) : hold_{hold} {}
    ~Releaser();

    void add(redlock::Lease lease);

private:
    void run();

    const std::chrono::milliseconds hold_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::pair<Clock::time_point, redlock::Lease>> due_;
    bool closing_ = false;
    std::thread thread_{&Releaser::run, this};
};

}  // namespace bench
