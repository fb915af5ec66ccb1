#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include <redlock/callback.hpp>
#include <redlock/detail/export.hpp>
#include <redlock/event.hpp>
#include <redlock/timeout.hpp>

namespace redlock {

namespace detail {
struct Access;
class Core;
class LeaseState;
}  // namespace detail

/// Where a callback runs.
enum class Delivery {
    /// On the client's callback thread: one at a time, in order, and behind any that blocks.
    in_turn,
    /// On a thread that is free, whatever other callbacks do. It may run beside them. A loss
    /// callback counts as started from the loss on, so a later release waits for it.
    at_once,
};

[[nodiscard]] REDLOCK_API std::string to_string(Delivery delivery);

namespace detail {
/// `at_once`, but a result that the I/O thread has read stays on that thread. Only for the
/// library's own callbacks that post to an event loop, since one that blocked would stop renewal.
inline constexpr Delivery without_a_switch{2};
}  // namespace detail

/// Watches a lease without owning it. Copyable, thread-safe, free of I/O, and safe to use after
/// the release. A default-constructed view is not held.
class REDLOCK_API LeaseView {
public:
    /// The lock's name; the first, in byte order, of a `MultiMutex`. Empty if nothing was acquired.
    [[nodiscard]] std::string name() const;

    /// The fencing token: below 2^53, and above that of every earlier exclusive grant of the
    /// name. It stays readable after a loss or release. Zero if nothing was acquired.
    [[nodiscard]] std::uint64_t token() const noexcept;

    /// Whether the lock can still be relied on. Once false, it stays false.
    [[nodiscard]] bool held() const noexcept;
    explicit operator bool() const noexcept { return held(); }

    /// Throws `Errc::lost` unless `held()`.
    void check() const;

    /// When the lease ends unless it is renewed. In the past if it is not held.
    [[nodiscard]] std::chrono::steady_clock::time_point valid_until() const noexcept;

    /// Runs `callback` once, on the client's callback thread, when the lease is lost or if it
    /// already is. None starts after the release. Any number may be registered.
    void on_lost(Callback<> callback) const;
    /// The same with `Delivery::at_once`, so that no other callback can hold it up.
    void on_lost_at_once(Callback<> callback) const;

    /// For a script of your own that checks the hold as it writes: the lock's key on Redis, and
    /// the value that marks this hold there. That is empty unless `held()`. `name` picks one of a
    /// `MultiMutex`'s names in place of the first. They throw `invalid_argument` on a quorum, where
    /// no one server decides.
    [[nodiscard]] std::string key(std::string_view name = {}) const;
    [[nodiscard]] std::string owner(std::string_view name = {}) const;

private:
    friend struct detail::Access;
    std::shared_ptr<detail::LeaseState> state_;
};

namespace detail {
/// `on_lost_at_once`, for a callback that may be dropped once `waiter` has expired.
REDLOCK_API void tell_of_loss(const LeaseView& lease, std::weak_ptr<void> waiter,
                              Callback<> callback);
}  // namespace detail

/// Owns one hold of a lock, and releases it when destroyed. It belongs to no thread. Its const
/// members are thread-safe; see `LeaseView` for those it shares.
class REDLOCK_API Lease {
public:
    Lease() = default;
    Lease(Lease&&) noexcept = default;
    /// Releases what this lease held before.
    Lease& operator=(Lease&& other) noexcept;
    ~Lease() { let_go(); }

    [[nodiscard]] std::string name() const { return view_.name(); }
    [[nodiscard]] std::uint64_t token() const noexcept { return view_.token(); }
    [[nodiscard]] bool held() const noexcept { return view_.held(); }
    void check() const { view_.check(); }
    [[nodiscard]] std::chrono::steady_clock::time_point valid_until() const noexcept {
        return view_.valid_until();
    }
    void on_lost(Callback<> callback) const { view_.on_lost(std::move(callback)); }
    void on_lost_at_once(Callback<> callback) const { view_.on_lost_at_once(std::move(callback)); }
    [[nodiscard]] std::string key(std::string_view name = {}) const { return view_.key(name); }
    [[nodiscard]] std::string owner(std::string_view name = {}) const { return view_.owner(name); }
    [[nodiscard]] LeaseView view() const noexcept { return view_; }

    explicit operator bool() const& noexcept { return held(); }
    /// `if (mutex.try_acquire()) work();` would release the lock before the work.
    explicit operator bool() const&& = delete;

    /// Makes the lease last at least `duration` from now; it never shortens it. False if the
    /// lease is lost. Throws `unavailable` if Redis does not confirm: the old deadline stands.
    [[nodiscard]] bool extend(Timeout duration) const;

    /// Gives the lock up, and waits for a loss callback of this lease that is running on another
    /// thread. A second call repeats the first one's result; an empty lease gives `lost`.
    ReleaseStatus release() noexcept;

    /// Stops holding the lock here without releasing it, and returns a claim for
    /// `Acquirable::adopt`, in letters, digits and hyphens. `held()` is false at once. A claim that
    /// nobody adopts expires with the lease. It does not block, and throws `lost` unless `held()`.
    [[nodiscard]] std::string transfer();

    // These wait for neither Redis nor a callback. `callback` may be empty, and otherwise runs
    // exactly once. For a lease that is empty or already released, it runs before the call returns.

    /// `held()` is false at once, and the lease may be destroyed. `callback` gets what `release()`
    /// would have returned; a later `release()` gives `unknown`.
    void async_release(Callback<ReleaseStatus> callback = {},
                       Delivery delivery = Delivery::in_turn);
    /// `callback` gets no error, `Errc::lost`, or what `extend()` would have thrown.
    void async_extend(Timeout duration, Callback<std::error_code> callback,
                      Delivery delivery = Delivery::in_turn) const;

private:
    friend struct detail::Access;
    /// Releases, and waits for Redis unless the lock's or the acquire's options say otherwise.
    void let_go() noexcept;
    ReleaseStatus release_and_wait() noexcept;

    std::shared_ptr<detail::Core> core_;  // Null once released.
    LeaseView view_;
    ReleaseStatus status_ = ReleaseStatus::lost;
};

}  // namespace redlock
