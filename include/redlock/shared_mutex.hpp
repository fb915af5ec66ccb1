#pragma once

#include <chrono>
#include <utility>

#include <redlock/lockable.hpp>
#include <redlock/mutex.hpp>

namespace redlock {

/// One writer or many readers: the standard's SharedTimedLockable. A waiting writer holds back
/// new readers, and each reader has its own lease. A thread that holds the name in either way
/// gets `deadlock` when it locks it again. `lease()` gives the thread's hold of either kind.
class SharedMutex : public Lockable, public Acquirable {
public:
    void lock_shared() & { readers_.lock(); }
    [[nodiscard]] bool try_lock_shared() & { return readers_.try_lock(); }
    [[nodiscard]] bool try_lock_shared_for(Timeout wait) & { return readers_.try_lock_for(wait); }
    template <class Clock, class Duration>
    [[nodiscard]] bool try_lock_shared_until(std::chrono::time_point<Clock, Duration> end) & {
        return readers_.try_lock_until(end);
    }
    void unlock_shared() & noexcept { readers_.unlock(); }

    [[nodiscard]] Lease acquire_shared() const { return readers_.acquire(); }
    [[nodiscard]] Lease try_acquire_shared() const { return readers_.try_acquire(); }
    [[nodiscard]] Lease try_acquire_shared_for(Timeout wait) const {
        return readers_.try_acquire_for(wait);
    }
    template <class Clock, class Duration>
    [[nodiscard]] Lease try_acquire_shared_until(
        std::chrono::time_point<Clock, Duration> end) const {
        return readers_.try_acquire_until(end);
    }
    [[nodiscard]] PendingAcquire async_acquire_shared(Timeout wait,
                                                      AcquireCallback callback) const {
        return readers_.async_acquire(wait, std::move(callback));
    }
    [[nodiscard]] PendingAcquire async_acquire_shared(Timeout wait, AcquireCallback callback,
                                                      const AsyncOptions& options) const {
        return readers_.async_acquire(wait, std::move(callback), options);
    }

    /// The readers' side, for code that takes any source of leases.
    [[nodiscard]] Acquirable readers() const { return readers_; }

private:
    friend struct detail::Access;
    SharedMutex(const detail::Handle& writer, Mutex readers)
        : Lockable{writer}, Acquirable{writer}, readers_{std::move(readers)} {}

    Mutex readers_;
};

}  // namespace redlock
