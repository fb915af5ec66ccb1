#pragma once

// Stop tokens and coroutines, for programs built as C++20. The library itself stays C++17.
// For the readers' side of a `SharedMutex`, pass `mutex.readers()`.

#include <condition_variable>
#include <coroutine>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <redlock/redlock.hpp>

namespace redlock {

namespace detail {
[[noreturn]] inline void throw_stopped() {
    throw Error{Errc::cancelled, "the wait for a lock was cancelled by its stop token"};
}
}  // namespace detail

/// `lock.try_acquire_for(wait)`, which a stop ends with `Errc::cancelled`. The result arrives by
/// way of the client's callback thread, so do not call this from a callback or an observer.
[[nodiscard]] inline Lease try_acquire_for(const Acquirable& lock, detail::Timeout wait,
                                           const std::stop_token& stop) {
    struct Mailbox {
        std::mutex mutex;
        std::condition_variable_any filled;
        std::optional<AcquireResult> result;
    };

    if (stop.stop_requested()) detail::throw_stopped();
    const auto box = std::make_shared<Mailbox>();
    const PendingAcquire pending = lock.async_acquire(wait, [box](AcquireResult result) {
        const std::lock_guard guard{box->mutex};
        box->result = std::move(result);
        box->filled.notify_one();
    });

    std::unique_lock guard{box->mutex};
    const auto arrived = [&] { return box->result.has_value(); };
    if (!box->filled.wait(guard, stop, arrived) && pending.cancel()) detail::throw_stopped();
    box->filled.wait(guard, arrived);  // A callback that had started is about to deliver.
    return std::exchange(box->result, std::nullopt)->get();
}

/// `lock.acquire()`, which a stop ends in the same way.
[[nodiscard]] inline Lease acquire(const Acquirable& lock, const std::stop_token& stop) {
    return try_acquire_for(lock, detail::Timeout::forever, stop);
}

/// A token that is stopped when the lease is lost, or at once if it is not held now. A release
/// does not stop it. Each call keeps a little memory until the release.
[[nodiscard]] inline std::stop_token stop_on_loss(const LeaseView& lease) {
    std::stop_source source;
    if (lease.held()) {
        lease.on_lost([source]() mutable { source.request_stop(); });
    } else {
        source.request_stop();
    }
    return source.get_token();
}

[[nodiscard]] inline std::stop_token stop_on_loss(const Lease& lease) {
    return stop_on_loss(lease.view());
}

namespace detail {

using Executor = std::function<void(std::function<void()>)>;

struct AwaitedAcquire {
    Acquirable lock;
    Timeout wait;
    std::stop_token stop;
    Executor executor;  // Empty to resume on the callback thread.
};

/// One `co_await`. It lives in the coroutine's frame, so destroying a suspended coroutine cancels
/// the wait.
class Awaiter {
public:
    explicit Awaiter(AwaitedAcquire request) : request_{std::move(request)} {}
    Awaiter(const Awaiter&) = delete;
    Awaiter& operator=(const Awaiter&) = delete;
    ~Awaiter() {
        const std::lock_guard guard{link_->mutex};
        link_->awaiter = nullptr;
    }

    bool await_ready() const {
        if (request_.stop.stop_requested()) throw_stopped();
        return false;
    }

    // Once inlined, clang before 17 may keep these locals in the frame, which they must outlive.
    [[gnu::noinline]] void await_suspend(std::coroutine_handle<> coroutine) {
        // Holds the callback back. From the unlock on, `this` may be gone: hence the copy.
        const std::shared_ptr<Link> link = link_;
        const std::lock_guard guard{link->mutex};
        coroutine_ = coroutine;
        pending_ = request_.lock.async_acquire(
            request_.wait, [link, executor = std::move(request_.executor)](AcquireResult result) {
                deliver(link, executor, std::move(result));
            });
        on_stop_.emplace(request_.stop, Cancel{&pending_});
        link->awaiter = this;
    }

    Lease await_resume() { return result_.get(); }

private:
    /// Outlives the awaiter, and tells the callback whether there is still someone to resume.
    struct Link {
        std::recursive_mutex mutex;  // An executor may run its task on the spot.
        Awaiter* awaiter = nullptr;
    };

    struct Cancel {
        const PendingAcquire* pending;
        void operator()() const noexcept { pending->cancel(); }
    };

    static void deliver(const std::shared_ptr<Link>& link, const Executor& executor,
                        AcquireResult result) {
        if (!executor) return resume(*link, std::move(result));
        // Under the lock, so the executor is no longer in use once the coroutine goes on or is
        // destroyed. The task owns the lease: an executor that drops it releases the lock.
        const std::lock_guard guard{link->mutex};
        if (link->awaiter == nullptr) return;
        executor([link, owned = std::make_shared<AcquireResult>(std::move(result))] {
            resume(*link, std::move(*owned));
        });
    }

    static void resume(Link& link, AcquireResult result) {
        std::unique_lock guard{link.mutex};
        Awaiter* const awaiter = std::exchange(link.awaiter, nullptr);
        guard.unlock();
        if (awaiter == nullptr) return;
        awaiter->result_ = std::move(result);
        awaiter->coroutine_.resume();
    }

    AwaitedAcquire request_;
    std::shared_ptr<Link> link_ = std::make_shared<Link>();
    std::coroutine_handle<> coroutine_;
    AcquireResult result_;
    PendingAcquire pending_;
    std::optional<std::stop_callback<Cancel>> on_stop_;
};

}  // namespace detail

/// `co_await` on this gives a `Lease`, or throws, as the blocking call would. Nothing is asked of
/// Redis before that. The coroutine goes on on the client's callback thread, where it delays other
/// callbacks, unless `resume_on` says otherwise.
///
/// To end a wait from another thread, use the stop token. Destroying the suspended coroutine also
/// ends it, but is safe only on the thread that would resume it.
///
/// With g++ 12, make any `LockOptions` before the `co_await` expression: that compiler destroys a
/// braced temporary inside one twice.
class [[nodiscard]] AcquireAwaitable {
public:
    AcquireAwaitable(const Acquirable& lock, detail::Timeout wait, std::stop_token stop)
        : request_{lock, wait, std::move(stop), {}} {}

    /// Resume by calling a copy of `executor` with a task, a `std::function<void()>`. It is called
    /// on the callback thread, and may queue the task or run it, but must not wait for another
    /// thread to run it.
    template <class Executor>
    AcquireAwaitable resume_on(Executor&& executor) const {
        static_assert(
            std::is_lvalue_reference_v<Executor> || std::is_trivially_destructible_v<Executor>,
            "Put this executor in a variable first: g++ 12 can destroy a temporary twice inside "
            "a co_await expression.");
        AcquireAwaitable copy = *this;
        copy.request_.executor = std::forward<Executor>(executor);
        return copy;
    }

    detail::Awaiter operator co_await() const { return detail::Awaiter{request_}; }

private:
    detail::AwaitedAcquire request_;
};

/// The awaitable form of `lock.try_acquire_for(wait)`. A stop ends it with `Errc::cancelled`.
inline AcquireAwaitable co_try_acquire_for(const Acquirable& lock, detail::Timeout wait,
                                           std::stop_token stop = {}) {
    return {lock, wait, std::move(stop)};
}

/// The awaitable form of `lock.acquire()`. A stop ends it with `Errc::cancelled`.
inline AcquireAwaitable co_acquire(const Acquirable& lock, std::stop_token stop = {}) {
    return {lock, detail::Timeout::forever, std::move(stop)};
}

}  // namespace redlock
