#pragma once

#include <exception>
#include <memory>
#include <system_error>

#include <redlock/callback.hpp>
#include <redlock/detail/export.hpp>
#include <redlock/lease.hpp>

namespace redlock {

namespace detail {
struct AsyncCall;
}

/// What an asynchronous acquire came to. A lease that nobody takes out of it is released.
class REDLOCK_API AcquireResult {
public:
    /// Does what the blocking call would have: returns the lease, which is empty if the lock
    /// stayed busy, or throws the `Error`.
    [[nodiscard]] Lease get();

    /// The code of the error that `get()` would throw, if any.
    [[nodiscard]] std::error_code error() const noexcept { return code_; }

private:
    friend struct detail::Access;
    Lease lease_;
    std::error_code code_;
    std::exception_ptr error_;
};

/// Runs exactly once, where `AsyncOptions::delivery` says. It may be move-only.
using AcquireCallback = Callback<AcquireResult>;

/// For callers that must never be held up, such as an event loop. Fields are only ever appended.
struct AsyncOptions {
    Delivery delivery = Delivery::in_turn;
    /// End the wait at its deadline, with `unavailable` if Redis has not answered by then.
    /// Otherwise the first attempt is finished, however long it takes. A zero wait is always one
    /// whole attempt.
    bool end_at_deadline = false;
    /// Destroying or overwriting the lease acts as `async_release()`.
    bool release_asynchronously = false;
};

/// An asynchronous acquire under way. Destroying or overwriting it cancels the wait.
class REDLOCK_API PendingAcquire {
public:
    PendingAcquire() = default;
    PendingAcquire(PendingAcquire&&) noexcept = default;
    PendingAcquire& operator=(PendingAcquire&& other) noexcept;
    ~PendingAcquire() { cancel(); }

    /// True if the callback had not started: it then gets `Errc::cancelled`, and a grant that was
    /// on its way is released. Thread-safe. It waits for neither the network nor the callback.
    bool cancel() const noexcept;

    /// Lets the wait go on without this handle.
    void detach() noexcept { call_.reset(); }

private:
    friend struct detail::Access;
    std::shared_ptr<detail::AsyncCall> call_;
};

}  // namespace redlock
