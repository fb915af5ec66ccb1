#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include <redlock/async.hpp>
#include <redlock/detail/export.hpp>
#include <redlock/lease.hpp>
#include <redlock/timeout.hpp>

// The two ways to hold a lock. Lock objects are thread-safe handles, and cheap to copy.
//
//   outcome                      lock(), acquire()          timed and try calls
//   busy                         waits                      false, or an empty lease
//   too few servers answer       throws `unavailable`       throws `unavailable`
//                                after `outage_timeout`     when the time is up
//   any other failure            throws at once             throws at once
//
// Waits take any std::chrono duration; `max()` means for ever. However short the wait, one whole
// attempt is made.

namespace redlock {

namespace detail {
struct Target;

/// Shares a target. It has no move, so a lock object stays usable after one.
struct Handle {
    explicit Handle(std::shared_ptr<const Target> shared) : target{std::move(shared)} {}
    Handle(const Handle&) = default;
    Handle& operator=(const Handle&) = default;
    std::shared_ptr<const Target> target;
};
}  // namespace detail

/// Gives leases. Two leases exclude each other even on one thread.
class REDLOCK_API Acquirable {
public:
    /// The lock's name; the first, in byte order, of a `MultiMutex`.
    [[nodiscard]] std::string name() const;

    [[nodiscard]] Lease acquire() const { return try_acquire_for(detail::no_timeout); }
    [[nodiscard]] Lease try_acquire() const { return try_acquire_for(std::chrono::seconds{0}); }
    [[nodiscard]] Lease try_acquire_for(Timeout wait) const;
    template <class Clock, class Duration>
    [[nodiscard]] Lease try_acquire_until(std::chrono::time_point<Clock, Duration> end) const {
        return try_acquire_for(Timeout{end});
    }

    /// Returns at once, and uses no thread while it waits.
    [[nodiscard]] PendingAcquire async_acquire(Timeout wait, AcquireCallback callback) const;
    [[nodiscard]] PendingAcquire async_acquire_with(Timeout wait, AcquireCallback callback,
                                                    const AsyncOptions& options) const;

    /// Takes over the hold that `Lease::transfer()` made `claim` for, in any process. The lease has
    /// this object's options and a higher token. It is empty if the claim has expired or another
    /// has adopted it. A claim that is damaged, or for another lock, is `invalid_argument`.
    [[nodiscard]] Lease adopt(std::string_view claim) const { return adoption(claim).acquire(); }
    /// `adopt` for asynchronous callers: acquiring from the result adopts the claim. Its waits
    /// only ride out an outage.
    [[nodiscard]] Acquirable adoption(std::string_view claim) const;

protected:
    explicit Acquirable(const detail::Handle& handle) : handle_{handle} {}

private:
    friend struct detail::Access;
    detail::Handle handle_;
};

/// The standard's TimedLockable. A hold belongs to the client, the name and the calling thread,
/// whichever object it was taken through. Locking a name that the thread holds throws `deadlock`,
/// unless both holds are recursive; then options that the hold cannot honour are
/// `invalid_argument`. A thread that ends while holding leaves the lock to expire.
class REDLOCK_API Lockable {
public:
    /// The lock's name; the first, in byte order, of a `MultiMutex`.
    [[nodiscard]] std::string name() const;

    void lock() & { static_cast<void>(try_lock_for(detail::no_timeout)); }
    [[nodiscard]] bool try_lock() & { return try_lock_for(std::chrono::seconds{0}); }
    [[nodiscard]] bool try_lock_for(Timeout wait) &;
    template <class Clock, class Duration>
    [[nodiscard]] bool try_lock_until(std::chrono::time_point<Clock, Duration> end) & {
        return try_lock_for(Timeout{end});
    }

    /// A lost lock is reported to the observer, or with none to standard error. A thread that does
    /// not hold it is reported to the observer alone.
    void unlock() & noexcept;

    /// The calling thread's hold; a view that is not held if it has none.
    [[nodiscard]] LeaseView lease() const;

protected:
    explicit Lockable(const detail::Handle& handle) : handle_{handle} {}

private:
    friend struct detail::Access;
    detail::Handle handle_;
};

}  // namespace redlock
