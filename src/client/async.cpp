#include "client/access.hpp"

namespace redlock {
namespace detail {

/// An asynchronous acquire. It owns itself, and a share of the client, until its callback has run.
struct AsyncCall final : Ticket, Job {
    enum class Stage { waiting, cancelled, delivered };

    AsyncCall(std::shared_ptr<const Target> wanted, Duration wait, AcquireCallback user_callback,
              const AsyncOptions& how)
        : Ticket{wanted->core->engine(),
                 wanted->specs,
                 {wait, how.end_at_deadline},
                 &wanted->predecessors},
          options{how},
          core{wanted->core},
          caller{std::in_place, wanted->core->reactor()},
          target{std::move(wanted)},
          callback{std::move(user_callback)} {}

    // Short enough to need no memory.
    static Failure cancellation() { return {Errc::cancelled, "wait cancelled"}; }

    void finish(LeasePtr lease, std::optional<Failure> why) override {
        caller.reset();
        granted = std::move(lease);
        failure = std::move(why);
        target->core->notifier().post(std::move(self), options.delivery);
    }

    // A handle may outlive the client, so all that refers to the client is dropped here.
    void run() noexcept override {
        const std::shared_ptr<const Target> wanted = std::move(target);
        const AcquireCallback call = std::move(callback);
        const LeasePtr state = std::move(granted);
        if (state) state->fork_generation = wanted->core->generation();
        if (state) state->release_asynchronously = options.release_asynchronously;
        Lease lease = Access::lease(wanted->core, state);
        if (stage.exchange(Stage::delivered) == Stage::cancelled) {
            if (state) wanted->core->reactor().run([&] { state->undelivered = true; });
            lease = {};
            failure = cancellation();
        }
        const LockSpec& spec = *wanted->specs.front();
        wanted->core->notifier().guard(
            spec.name(), [&] { call(Access::result(std::move(lease), spec, failure)); });
    }

    const AsyncOptions options;
    const std::weak_ptr<Core> core;
    std::atomic<Stage> stage{Stage::waiting};
    std::optional<Reactor::Caller> caller;
    std::shared_ptr<const Target> target;
    AcquireCallback callback;
    std::shared_ptr<AsyncCall> self;
    LeasePtr granted;
    std::optional<Failure> failure;
};

}  // namespace detail

using detail::AsyncCall;

PendingAcquire Acquirable::async_acquire(Timeout wait, AcquireCallback callback) const {
    return async_acquire_with(wait, std::move(callback), AsyncOptions());
}

PendingAcquire Acquirable::async_acquire_with(Timeout wait, AcquireCallback callback,
                                              const AsyncOptions& options) const {
    detail::Core& core = *handle_.target->core;
    core.check_process();
    if (!callback) throw Error{Errc::invalid_argument, "async_acquire needs a callback"};
    core.notifier().prepare(options.delivery);
    auto call =
        std::make_shared<AsyncCall>(handle_.target, wait.value(), std::move(callback), options);
    call->self = call;
    // The callback may destroy this object, and with it the client, before this call returns.
    const auto keep = handle_.target;
    core.reactor().run([&] { call->start(); });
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
    core->reactor().run([&] { call->cancel(AsyncCall::cancellation()); });
    return true;
}

Lease AcquireResult::get() {
    if (error_) std::rethrow_exception(error_);
    detail::begin_run(lease_);
    return std::move(lease_);
}

}  // namespace redlock
