#pragma once

#include <chrono>
#include <utility>

#include <redlock/detail/export.hpp>
#include <redlock/lockable.hpp>
#include <redlock/mutex.hpp>

namespace redlock {

/// One writer or many readers: the standard's SharedTimedLockable. A waiting writer holds back
/// new readers, and each reader has its own lease. A thread that holds the name in either way
/// gets `deadlock` when it locks it again. `lease()` gives the thread's hold of either kind.
class REDLOCK_API SharedMutex : public Lockable, public Acquirable {
public:
    using Acquirable::name;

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
    [[nodiscard]] PendingAcquire async_acquire_shared_with(Timeout wait, AcquireCallback callback,
                                                           const AsyncOptions& options) const {
        return readers_.async_acquire_with(wait, std::move(callback), options);
    }

    /// Turns a write lease of this name into a read lease, with no writer in between. Readers at
    /// the front of the queue enter with it. It throws `lost` if the write hold is gone, and
    /// otherwise as `acquire()` does; either way, nothing is held then. After `invalid_argument`,
    /// `writer` is as it was.
    [[nodiscard]] Lease downgrade(Lease&& writer) const;
    /// The same for the calling thread's `lock()`. End the hold with `unlock_shared()`.
    void unlock_and_lock_shared() &;
    /// `downgrade` for asynchronous callers. It ends `writer` without blocking, and the result
    /// gives the read lease once, or the error that `downgrade` would throw. Acquire at once, as
    /// nothing renews the hold meanwhile. If nobody does, it is released with the result.
    [[nodiscard]] Acquirable downgrading(Lease&& writer) const;

    /// The readers' side, for code that takes any source of leases.
    [[nodiscard]] Acquirable readers() const { return readers_; }

private:
    friend struct detail::Access;
    SharedMutex(const detail::Handle& writer, Mutex readers)
        : Lockable{writer}, Acquirable{writer}, readers_{std::move(readers)} {}

    Mutex readers_;
};

}  // namespace redlock
