#pragma once

#include <memory>
#include <string>
#include <thread>

#include <sw/redis++/patterns/redlock.h>
#include <sw/redis++/redis++.h>

#include "workload.hpp"

namespace bench {

/// Gives redis-plus-plus's RedMutex the shape of the baseline. It uses scripts, which release in
/// one round trip where transactions take three. It polls `try_lock()` each millisecond, as the
/// baseline does, because `lock()` has no time limit and pauses for longer.
class RedisPlusPlusLock {
public:
    RedisPlusPlusLock(int port, const std::string& name) {
        static const auto watcher = std::make_shared<sw::redis::LockWatcher>();
        const auto redis = std::make_shared<sw::redis::Redis>("tcp://" + url_of(port));
        redis->ping();
        sw::redis::RedMutexOptions options;
        options.ttl = std::chrono::seconds{30};
        options.scripting = true;
        mutex_ =
            std::make_unique<sw::redis::RedMutex>(redis, "lock:" + name, nullptr, options, watcher);
    }

    bool try_lock_until(Clock::time_point end) {
        while (!mutex_->try_lock()) {
            if (Clock::now() >= end) return false;
            std::this_thread::sleep_for(std::chrono::milliseconds{1});
        }
        return true;
    }
    void unlock() { mutex_->unlock(); }

private:
    std::unique_ptr<sw::redis::RedMutex> mutex_;
};

}  // namespace bench
