#include "client/access.hpp"

namespace redlock {
namespace detail {

/// An asynchronous acquire. It owns itself, and a share of the client, until its callback has run.
struct AsyncCall final : Ticket {
    enum class Stage { waiting, cancelled, delivered };

    AsyncCall(std::shared_ptr<const Target> wanted, Duration wait, AcquireCallback user_callback)
        : Ticket{wanted->core->engine(), wanted->claims, wait},
          core{wanted->core},
          caller{std::in_place, wanted->core->reactor()},
          target{std::move(wanted)},
          callback{std::move(user_callback)} {}

    static Failure cancellation() { return {Errc::cancelled, "the wait was cancelled"}; }

    void finish(LeasePtr lease, std::optional<Failure> failure) override {
        caller.reset();
        target->core->notifier().post([call = std::move(self), granted = std::move(lease),
                                       why = std::move(failure)] { call->deliver(granted, why); });
    }

    // A handle may outlive the client, so all that refers to the client is dropped here.
    void deliver(const LeasePtr& state, std::optional<Failure> failure) {
        const std::shared_ptr<const Target> wanted = std::move(target);
        const AcquireCallback call = std::move(callback);
        if (state) state->fork_generation = wanted->core->generation();
        Lease lease = Access::lease(wanted->core, state);
        if (stage.exchange(Stage::delivered) == Stage::cancelled) {
            if (state) {
                const Reactor::Section section{wanted->core->reactor()};
                state->abandoned = true;
            }
            lease = {};
            failure = cancellation();
        }
        if (failure) failure = about(*wanted->claims.front(), *failure);
        wanted->core->notifier().guard(wanted->claims.front()->name(),
                                       [&] { call(Access::result(std::move(lease), failure)); });
    }

    const std::weak_ptr<Core> core;
    std::atomic<Stage> stage{Stage::waiting};
    std::optional<Reactor::Caller> caller;
    std::shared_ptr<const Target> target;
    AcquireCallback callback;
    std::shared_ptr<AsyncCall> self;
};

}  // namespace detail

using detail::AsyncCall;

PendingAcquire Acquirable::async_acquire(detail::Timeout wait, AcquireCallback callback) const {
    detail::Core& core = *handle_.target->core;
    core.check_process();
    if (!callback) throw Error{Errc::invalid_argument, "async_acquire needs a callback"};
    auto call = std::make_shared<AsyncCall>(handle_.target, wait.value(), std::move(callback));
    call->self = call;
    // The callback may destroy this object, and with it the client, before the section has ended.
    const auto keep = handle_.target;
    const detail::Reactor::Section section{core.reactor()};
    call->start();
    return detail::Access::pending(std::move(call));
}

PendingAcquire& PendingAcquire::operator=(PendingAcquire&& other) noexcept {
    if (this != &other) {
        cancel();
        call_ = std::move(other.call_);
    }
    return *this;
}

bool PendingAcquire::cancel() const noexcept {
    const std::shared_ptr<AsyncCall> call = call_;  // The callback may destroy this handle.
    if (!call) return false;
    const std::shared_ptr<detail::Core> core = call->core.lock();
    auto stage = AsyncCall::Stage::waiting;
    if (!core || core->inherited() ||
        !call->stage.compare_exchange_strong(stage, AsyncCall::Stage::cancelled)) {
        return false;
    }
    const detail::Reactor::Section section{core->reactor()};
    call->cancel(AsyncCall::cancellation());
    return true;
}

Lease AcquireResult::get() {
    if (error_) std::rethrow_exception(error_);
    return std::move(lease_);
}

}  // namespace redlock
