#pragma once

// Stop tokens and coroutines, for programs built as C++20. The library itself stays C++17.
// For the readers' side of a `SharedMutex`, pass `mutex.readers()`. `detail::StopToken` is
// `std::stop_token`.

#include <condition_variable>
#include <coroutine>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>
#include <version>
// libc++ before 20 has no stop tokens, unless it is given -fexperimental-library.
#ifdef __cpp_lib_jthread
#include <stop_token>
#endif

#include <redlock/redlock.hpp>

namespace redlock {

namespace detail {
[[noreturn]] inline void throw_stopped() {
    throw Error{Errc::cancelled, "the wait for a lock was cancelled by its stop token"};
}

#ifdef __cpp_lib_jthread
using StopToken = std::stop_token;
template <class Function>
using StopCallback = std::stop_callback<Function>;
#else
/// Without stop tokens, coroutines get one that is never stopped.
struct StopToken {
    static bool stop_requested() { return false; }
};
template <class Function>
using StopCallback = std::pair<StopToken, Function>;
#endif
}  // namespace detail

#ifdef __cpp_lib_jthread

/// `lock.try_acquire_for(wait)`, which a stop ends with `Errc::cancelled`. No callback can hold it
/// up.
[[nodiscard]] inline Lease try_acquire_for(const Acquirable& lock, Timeout wait,
                                           const std::stop_token& stop) {
    struct Mailbox {
        std::mutex mutex;
        std::condition_variable_any filled;
        std::optional<AcquireResult> result;
    };

    if (stop.stop_requested()) detail::throw_stopped();
    const auto box = std::make_shared<Mailbox>();
    const PendingAcquire pending = lock.async_acquire_with(
        wait,
        [box](AcquireResult result) {
            const std::lock_guard guard{box->mutex};
            box->result = std::move(result);
            box->filled.notify_one();
        },
        AsyncOptions{Delivery::at_once});

    std::unique_lock guard{box->mutex};
    const auto arrived = [&] { return box->result.has_value(); };
    if (!box->filled.wait(guard, stop, arrived) && pending.cancel()) detail::throw_stopped();
    box->filled.wait(guard, arrived);  // A callback that had started is about to deliver.
    return std::exchange(box->result, std::nullopt)->get();
}

/// `lock.acquire()`, which a stop ends in the same way.
[[nodiscard]] inline Lease acquire(const Acquirable& lock, const std::stop_token& stop) {
    return try_acquire_for(lock, detail::no_timeout, stop);
}

/// A token that is stopped when the lease is lost, or at once if it is not held now. No other
/// callback can delay that, and a release does not stop it. Each call keeps a little memory until
/// the release.
[[nodiscard]] inline std::stop_token stop_on_loss(const LeaseView& lease) {
    std::stop_source source;
    if (lease.held()) {
        lease.on_lost_at_once([source]() mutable { source.request_stop(); });
    } else {
        source.request_stop();
    }
    return source.get_token();
}

[[nodiscard]] inline std::stop_token stop_on_loss(const Lease& lease) {
    return stop_on_loss(lease.view());
}

#endif

namespace detail {

using Executor = std::function<void(std::function<void()>)>;

// An operation has a `Result`. `start` arranges for a callback to get it, and `finish` turns it
// into what the `co_await` gives.

struct AcquireOperation {
    using Result = AcquireResult;

    PendingAcquire start(AcquireCallback done) const {
        return lock.async_acquire(wait, std::move(done));
    }
    static Lease finish(Result& result) { return result.get(); }

    Acquirable lock;
    Timeout wait;
};

struct ReleaseOperation {
    using Result = ReleaseStatus;

    PendingAcquire start(Callback<Result> done) const {
        lease->async_release(std::move(done));
        return {};
    }
    static ReleaseStatus finish(Result status) { return status; }

    std::shared_ptr<Lease> lease;
};

struct ExtendOperation {
    using Result = std::error_code;

    PendingAcquire start(Callback<Result> done) const {
        lease->async_extend(duration, std::move(done));
        return {};
    }
    static bool finish(Result error) {
        if (!error || error == Errc::lost) return !error;
        if (error == std::errc::not_enough_memory) throw std::bad_alloc{};
        throw Error{static_cast<Errc>(error.value()),
                    "cannot extend the lease: " + error.message()};
    }

    const Lease* lease;
    Timeout duration;
};

template <class Operation>
struct Awaited {
    Operation operation;
    StopToken stop;
    Executor executor;  // Empty to resume on the callback thread.
};

/// One `co_await`. It lives in the coroutine's frame, so destroying a suspended coroutine cancels
/// the wait.
template <class Operation>
class Awaiter {
public:
    explicit Awaiter(Awaited<Operation> request) : request_{std::move(request)} {}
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
    [[gnu::noinline]] bool await_suspend(std::coroutine_handle<> coroutine) {
        // Holds the callback back. From the unlock on, `this` may be gone: hence the copy.
        const std::shared_ptr<Link> link = link_;
        const std::lock_guard guard{link->mutex};
        link->awaiter = this;
        pending_ = request_.operation.start(
            [link, executor = std::move(request_.executor)](Result result) {
                deliver(link, executor, std::move(result));
            });
        on_stop_.emplace(request_.stop, Cancel{&pending_});
        coroutine_ = coroutine;
        return link->awaiter != nullptr;
    }

    auto await_resume() { return Operation::finish(result_); }

private:
    using Result = typename Operation::Result;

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
                        Result result) {
        if (!executor) return resume(*link, std::move(result));
        // Under the lock, so the executor is no longer in use once the coroutine goes on or is
        // destroyed. The task owns the lease: an executor that drops it releases the lock.
        const std::lock_guard guard{link->mutex};
        if (link->awaiter == nullptr) return;
        if (!link->awaiter->coroutine_) return resume(*link, std::move(result));
        executor([link, owned = std::make_shared<Result>(std::move(result))] {
            resume(*link, std::move(*owned));
        });
    }

    // A result that comes from within `start` finds the coroutine not suspended yet.
    static void resume(Link& link, Result result) {
        std::unique_lock guard{link.mutex};
        Awaiter* const awaiter = std::exchange(link.awaiter, nullptr);
        guard.unlock();
        if (awaiter == nullptr) return;
        awaiter->result_ = std::move(result);
        if (awaiter->coroutine_) awaiter->coroutine_.resume();
    }

    Awaited<Operation> request_;
    std::shared_ptr<Link> link_ = std::make_shared<Link>();
    std::coroutine_handle<> coroutine_;
    Result result_{};
    PendingAcquire pending_;
    std::optional<StopCallback<Cancel>> on_stop_;
};

template <class Derived, class Operation>
class Awaitable {
public:
    /// Resume by calling a copy of `executor` with a task, a `std::function<void()>`. It is called
    /// on the callback thread, and may queue the task or run it, but must not wait for another
    /// thread to run it.
    template <class Executor>
    Derived resume_on(Executor&& executor) const {
        static_assert(
            std::is_lvalue_reference_v<Executor> || std::is_trivially_destructible_v<Executor>,
            "Put this executor in a variable first: g++ 12 can destroy a temporary twice inside "
            "a co_await expression.");
        Derived copy = static_cast<const Derived&>(*this);
        copy.request_.executor = std::forward<Executor>(executor);
        return copy;
    }

    Awaiter<Operation> operator co_await() const { return Awaiter<Operation>{request_}; }

protected:
    explicit Awaitable(Operation operation, StopToken stop = {})
        : request_{std::move(operation), std::move(stop), {}} {}

private:
    Awaited<Operation> request_;
};

}  // namespace detail

// Nothing is asked of Redis before the `co_await` on one of these, which gives or throws what the
// blocking call would. The coroutine goes on on the client's callback thread, where it delays other
// callbacks, unless `resume_on` says otherwise.

/// To end a wait from another thread, use the stop token. Destroying the suspended coroutine also
/// ends it, but is safe only on the thread that would resume it.
///
/// With g++ 12, make any `LockOptions` before the `co_await` expression: that compiler destroys a
/// braced temporary inside one twice.
class [[nodiscard]] AcquireAwaitable
    : public detail::Awaitable<AcquireAwaitable, detail::AcquireOperation> {
public:
    AcquireAwaitable(const Acquirable& lock, Timeout wait, detail::StopToken stop)
        : Awaitable{{lock, wait}, std::move(stop)} {}
};

class [[nodiscard]] ReleaseAwaitable
    : public detail::Awaitable<ReleaseAwaitable, detail::ReleaseOperation> {
public:
    explicit ReleaseAwaitable(Lease&& lease)
        : Awaitable{{std::make_shared<Lease>(std::move(lease))}} {}
};

class [[nodiscard]] ExtendAwaitable
    : public detail::Awaitable<ExtendAwaitable, detail::ExtendOperation> {
public:
    ExtendAwaitable(const Lease& lease, Timeout duration) : Awaitable{{&lease, duration}} {}
};

/// The awaitable form of `lease.release()`. It takes the lease over.
inline ReleaseAwaitable co_release(Lease&& lease) { return ReleaseAwaitable{std::move(lease)}; }

/// The awaitable form of `lease.extend(duration)`. The lease must last until the `co_await` begins.
inline ExtendAwaitable co_extend(const Lease& lease, Timeout duration) { return {lease, duration}; }

/// The awaitable form of `lock.try_acquire_for(wait)`. A stop ends it with `Errc::cancelled`.
inline AcquireAwaitable co_try_acquire_for(const Acquirable& lock, Timeout wait,
                                           detail::StopToken stop = {}) {
    return {lock, wait, std::move(stop)};
}

/// The awaitable form of `lock.acquire()`. A stop ends it with `Errc::cancelled`.
inline AcquireAwaitable co_acquire(const Acquirable& lock, detail::StopToken stop = {}) {
    return {lock, detail::no_timeout, std::move(stop)};
}

}  // namespace redlock
