#pragma once

// The operations of <redlock/asio.hpp> and <redlock/boost_asio.hpp>. None blocks its caller, and no
// callback of the client can delay one.
//
// A handler runs on its associated executor. A lock has none to offer, so give a plain function one
// with `bind_executor`, or it runs on Asio's system executor.

#include <atomic>

#include <redlock/detail/asio_completion.hpp>
#include <redlock/detail/asio_tokens.hpp>

namespace redlock {
namespace detail::REDLOCK_ASIO_FLAVOUR {

inline ErrorCode aborted() { return net::error::operation_aborted; }

template <class Handler, class OnCancel>
auto start(Handler&& handler, bool undoable, OnCancel on_cancel) {
    return Operation<std::decay_t<Handler>>::start(std::forward<Handler>(handler), undoable,
                                                   on_cancel);
}

/// Calls `initiate`, and gives the operation whatever that throws, followed by `rest`.
template <class Operation, class Initiate, class... Rest>
void reporting_errors(Operation& operation, Initiate initiate, Rest... rest) {
    try {
        initiate();
    } catch (const Error& error) {
        operation.complete(converted(error.code()), std::move(rest)...);
    } catch (const std::bad_alloc&) {
        operation.complete(ErrorCode{net::error::no_memory}, std::move(rest)...);
    }
}

struct InitiateAcquire {
    template <class Handler>
    void operator()(Handler&& handler, const Acquirable& lock, Timeout wait) const {
        const auto signalled = std::make_shared<std::atomic<bool>>(false);
        const auto operation = start(std::forward<Handler>(handler), true, [signalled](auto& self) {
            *signalled = true;
            self.cancel_wait();
        });
        const auto on_result = [operation, signalled](AcquireResult result) {
            const std::error_code error = result.error();
            if (!error) return operation->complete(ErrorCode{}, std::move(result));
            operation->complete(
                *signalled && error == Errc::cancelled ? aborted() : converted(error), Lease{});
        };
        const AsyncOptions for_a_loop{without_a_switch, true, true};
        reporting_errors(
            *operation,
            [&] { operation->keep(lock.async_acquire_with(wait, on_result, for_a_loop)); },
            Lease{});
    }
};

struct InitiateRelease {
    template <class Handler>
    void operator()(Handler&& handler, Lease lease) const {
        const auto operation = start(std::forward<Handler>(handler), false,
                                     [](auto& self) { self.complete(ReleaseStatus::unknown); });
        try {
            lease.async_release([operation](ReleaseStatus status) { operation->complete(status); },
                                without_a_switch);
        } catch (const std::exception&) {
            operation->complete(ReleaseStatus::unknown);  // The lease's destructor tries again.
        }
    }
};

struct InitiateExtend {
    template <class Handler>
    void operator()(Handler&& handler, const Lease* lease, Timeout duration) const {
        const auto operation = start(std::forward<Handler>(handler), false,
                                     [](auto& self) { self.complete(aborted()); });
        const auto on_result = [operation](std::error_code error) {
            operation->complete(converted(error));
        };
        reporting_errors(*operation,
                         [&] { lease->async_extend(duration, on_result, without_a_switch); });
    }
};

struct InitiateWaitLost {
    template <class Handler>
    void operator()(Handler&& handler, const LeaseView& lease) const {
        const auto operation = start(std::forward<Handler>(handler), true,
                                     [](auto& self) { self.complete(aborted()); });
        // The lease refers to the operation weakly, so a wait that was cancelled takes no memory.
        const auto end_with = [waiting = std::weak_ptr{operation}](ErrorCode error) {
            if (const auto self = waiting.lock()) self->complete(error);
        };
        // A release destroys the loss callback uncalled, and so ends the wait.
        const std::shared_ptr<void> until_release{nullptr,
                                                  [end_with](void*) { end_with(aborted()); }};
        const auto on_lost = [end_with, until_release] { end_with({}); };
        reporting_errors(*operation, [&] { tell_of_loss(lease, operation, on_lost); });
    }
};

}  // namespace detail::REDLOCK_ASIO_FLAVOUR

// The namespace keeps the two flavours apart in a program that has both.
inline namespace REDLOCK_ASIO_FLAVOUR {

/// Completes with `(error_code, Lease)`. The lease is empty if the lock stayed busy, and does not
/// block when it is destroyed. The wait ends at its deadline, with `Errc::unavailable` if Redis has
/// not answered; a zero wait is one whole attempt. Any cancellation gives `operation_aborted`.
template <class Token>
auto async_acquire(const Acquirable& lock, Timeout wait, Token token) {
    namespace flavour = detail::REDLOCK_ASIO_FLAVOUR;
    return flavour::initiate<void(flavour::ErrorCode, Lease)>(flavour::InitiateAcquire{}, token,
                                                              lock, wait);
}

/// Completes with `(ReleaseStatus)`. A terminal or partial cancellation gives `unknown`, and the
/// release goes on.
template <class Token>
auto async_release(Lease lease, Token token) {
    namespace flavour = detail::REDLOCK_ASIO_FLAVOUR;
    return flavour::initiate<void(ReleaseStatus)>(flavour::InitiateRelease{}, token,
                                                  std::move(lease));
}

/// Completes with `(error_code)`: none, `Errc::lost` or `Errc::unavailable`. `lease` must last
/// until the operation has started. A terminal or partial cancellation gives `operation_aborted`.
template <class Token>
auto async_extend(const Lease& lease, Timeout duration, Token token) {
    namespace flavour = detail::REDLOCK_ASIO_FLAVOUR;
    return flavour::initiate<void(flavour::ErrorCode)>(flavour::InitiateExtend{}, token, &lease,
                                                       duration);
}

/// Completes with `(error_code)`: none when the lease is lost, and `operation_aborted` when it is
/// released or empty, or on any cancellation.
template <class Token>
auto async_wait_lost(const LeaseView& lease, Token token) {
    namespace flavour = detail::REDLOCK_ASIO_FLAVOUR;
    return flavour::initiate<void(flavour::ErrorCode)>(flavour::InitiateWaitLost{}, token, lease);
}

}  // namespace REDLOCK_ASIO_FLAVOUR
}  // namespace redlock
