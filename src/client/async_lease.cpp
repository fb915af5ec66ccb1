// Releasing and extending without blocking.

#include "client/access.hpp"
#include "client/exit_drain.hpp"
#include "client/validation.hpp"

namespace redlock {
namespace detail {
namespace {

/// Carries one result from the engine to a user's callback. The engine's handlers share it. If they
/// are dropped for lack of memory, the callback gets the result that it started with.
template <class Result>
class Completion {
public:
    Completion(const std::shared_ptr<Core>& core, const SpecPtr& spec, Callback<Result> callback,
               Delivery delivery, Result fallback)
        : job_{std::make_shared<Call>()}, delivery_{delivery} {
        core->notifier().prepare(delivery);
        if (callback) caller_.emplace(core->reactor());
        job_->core = core;
        job_->spec = spec;
        job_->callback = std::move(callback);
        job_->result = fallback;
    }
    Completion(const Completion&) = delete;
    Completion& operator=(const Completion&) = delete;
    ~Completion() {
        if (job_) deliver(job_->result);
    }

    void deliver(Result result) noexcept {
        caller_.reset();
        job_->result = result;
        const Notifier& notifier = job_->core->notifier();
        notifier.post(std::move(job_), delivery_);
    }

private:
    /// It keeps the client alive, so that the caller never has to wait for the client's end.
    struct Call final : Job {
        void run() noexcept override {
            if (callback) core->notifier().guard(spec->name(), [this] { callback(result); });
        }

        std::shared_ptr<Core> core;
        SpecPtr spec;
        Callback<Result> callback;
        Result result{};
    };

    std::shared_ptr<Call> job_;  // Null once posted.
    const Delivery delivery_;
    std::optional<Reactor::Caller> caller_;
};

}  // namespace
}  // namespace detail

using detail::Completion;

void Lease::async_release(Callback<ReleaseStatus> callback, Delivery delivery) {
    const detail::LeasePtr state = detail::Access::state(view_);
    if (!core_ || core_->inherited()) {
        const ReleaseStatus status = core_ ? release() : status_;
        if (callback) callback(status);
        return;
    }
    const bool awaited = static_cast<bool>(callback);
    const auto completion = std::make_shared<Completion<ReleaseStatus>>(
        core_, state->spec, std::move(callback), delivery, ReleaseStatus::unknown);
    if (awaited) state->release_read = true;
    state->silence(false);
    state->release_asynchronously = true;  // So the destructor waits for no callback either.
    status_ = ReleaseStatus::unknown;
    const std::shared_ptr<detail::Core> core = std::move(core_);
    core->drain_at_exit();

    bool started = false;
    const auto start = [&] {
        core->engine().holds.release_in_background(
            *state, [completion](ReleaseStatus status) { completion->deliver(status); });
        started = true;
    };
    awaited ? static_cast<void>(core->reactor().run(start)) : core->reactor().run_and_send(start);
    if (!started) core->reactor().run([&] { core->engine().holds.release(*state, nullptr); });
    if (detail::is_exiting()) core->drain();
}

void Lease::async_extend(Timeout duration, Callback<std::error_code> callback,
                         Delivery delivery) const {
    const std::shared_ptr<detail::Core> core = core_;
    if (!core || core->inherited()) {
        if (callback) callback(Errc::lost);
        return;
    }
    detail::check_extension(duration.value(), core->deployment());
    const detail::LeasePtr state = detail::Access::state(view_);
    const auto completion = std::make_shared<Completion<std::error_code>>(
        core, state->spec, std::move(callback), delivery,
        detail::Failure::out_of_memory().error_code());
    core->reactor().run([&] {
        core->engine().holds.extend(*state, duration.value(),
                                    [completion, state](bool held, const auto& why) {
                                        if (!held && !why) state->loss_known = true;
                                        completion->deliver(why    ? why->error_code()
                                                            : held ? std::error_code{}
                                                                   : Errc::lost);
                                    });
    });
}

}  // namespace redlock
