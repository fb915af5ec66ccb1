#include <exception>
#include <new>
#include <tuple>

#include <redlock/with_lock.hpp>

#include "client/access.hpp"
#include "client/validation.hpp"

namespace redlock {

using detail::BootClock;

namespace {

bool usable(const detail::LeasePtr& state) {
    return state && state->fork_generation == detail::fork_generation();
}

/// Reads from the hold of one of a lease's names. Empty unless the lease is held.
template <class Read>
std::string read_hold(const detail::LeasePtr& state, std::string_view name, Read read) {
    if (!usable(state)) return {};
    const auto core = static_cast<const detail::ClientCommons&>(state->commons()).core.lock();
    if (!core) return {};
    if (core->quorum_size() > 0) {
        throw Error{Errc::invalid_argument,
                    "on a quorum no one server can tell whether a lock is held; have the resource "
                    "check the token"};
    }
    std::optional<std::string> text;
    const bool had_memory = core->reactor().run([&] {
        if (!state->held(BootClock::now())) return void(text.emplace());
        for (const auto& hold : state->holds) {
            if (!text && (name.empty() || hold->spec().name() == name)) text = read(*hold);
        }
    });
    if (!had_memory) throw std::bad_alloc{};
    if (text) return *text;
    throw Error{Errc::invalid_argument, "the lease does not cover " + detail::quote(name)};
}

}  // namespace

std::string LeaseView::key(std::string_view name) const {
    std::string key =
        read_hold(state_, name, [](const detail::Hold& hold) { return hold.spec().key; });
    if (!key.empty() || !state_) return key;
    // On a Cluster a script needs the key even to find that the hold is gone.
    const detail::LockSpec& first = *state_->spec;
    return name.empty() ? first.key : first.key.substr(0, first.prefix_size).append(name);
}

std::string LeaseView::owner(std::string_view name) const {
    return read_hold(state_, name, [](detail::Hold& hold) { return hold.reveal_owner(); });
}

std::string LeaseView::name() const { return std::string{state_ ? state_->spec->name() : ""}; }

std::uint64_t LeaseView::token() const noexcept { return state_ ? state_->token : 0; }

bool LeaseView::held() const noexcept {
    if (!usable(state_)) return false;
    if (state_->held(BootClock::now())) return true;
    state_->loss_known = true;
    return false;
}

void LeaseView::check() const {
    if (held()) return;
    throw Error{Errc::lost, state_ ? "lock " + detail::quote(state_->spec->name()) +
                                         " is not held: it was lost or released; stop the work"
                                   : "no lock is held"};
}

std::chrono::steady_clock::time_point LeaseView::valid_until() const noexcept {
    // In this order, a pause between the two clock readings makes the result early, not late.
    const auto steady_now = std::chrono::steady_clock::now();
    const detail::Time now = BootClock::now();
    const detail::Time deadline = held() ? state_->deadline() : now;
    return deadline > now ? steady_now + (deadline - now) : std::chrono::steady_clock::time_point{};
}

void LeaseView::on_lost(Callback<> callback) const {
    if (callback && usable(state_)) state_->on_lost(std::move(callback), Delivery::in_turn);
}

void LeaseView::on_lost_at_once(Callback<> callback) const {
    if (callback && usable(state_)) state_->on_lost(std::move(callback), Delivery::at_once);
}

void detail::tell_of_loss(const LeaseView& lease, std::weak_ptr<void> waiter, Callback<> callback) {
    const LeasePtr& state = Access::state(lease);
    if (usable(state)) state->on_lost(std::move(callback), Delivery::at_once, std::move(waiter));
}

void detail::release_or_throw(Lease& lease) {
    if (lease.release() != ReleaseStatus::lost) return;
    throw Error{Errc::lost, "lock " + quote(Access::state(lease)->spec->name()) +
                                " was lost before its work had ended, which may have overlapped "
                                "another holder's"};
}

Lease& Lease::operator=(Lease&& other) noexcept {
    if (this != &other) {
        let_go();
        core_ = std::move(other.core_);
        view_ = std::move(other.view_);
        status_ = other.status_;
    }
    return *this;
}

bool Lease::extend(Timeout duration) const {
    const std::shared_ptr<detail::Core> core = core_;
    if (!core || core->inherited()) return false;
    detail::check_extension(duration.value(), core->deployment());
    const detail::LeasePtr state = detail::Access::state(view_);
    bool extended = false;
    std::optional<detail::Failure> failure;
    core->await([&](auto wake) {
        core->engine().holds.extend(*state, duration.value(),
                                    [&, wake](bool held, const auto& why) {
                                        extended = held;
                                        failure = why;
                                        wake();
                                    });
    });
    if (failure) detail::about(*state->spec, *failure).raise();
    if (!extended) state->loss_known = true;
    return extended;
}

void Lease::let_go() noexcept {
    const detail::LeasePtr& state = detail::Access::state(view_);
    if (!state) return;
    // A job's run that ends by unwinding has crashed.
    if (state->spec->is_job() && !state->spec->settings->crash_counts &&
        std::uncaught_exceptions() > state->exceptions) {
        state->undone = true;
    }
    try {
        if (state->release_asynchronously) return async_release();
    } catch (const std::bad_alloc&) {
        // Then it has to wait.
    }
    if (!state->spec->options.wait_for_release && usable(state)) {
        state->silence();
        if (core_ && core_->release_unwaited(*state)) core_.reset();
        if (!core_) return;
    }
    release_and_wait();
}

ReleaseStatus Lease::release() noexcept {
    if (const detail::LeasePtr& state = detail::Access::state(view_)) state->release_read = true;
    return release_and_wait();
}

ReleaseStatus Lease::release_and_wait() noexcept {
    const detail::LeasePtr& state = detail::Access::state(view_);
    if (!usable(state)) {
        // In a forked child its holds are leaked, as the client is: their timers are the engine's.
        if (std::exchange(core_, nullptr)) {
            std::ignore = new (std::nothrow) detail::LeasePtr{state};
        }
        return ReleaseStatus::lost;  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
    }
    // First, because the loss callback may itself be releasing this lease.
    state->silence();
    const std::shared_ptr<detail::Core> core = std::move(core_);
    if (!core) return status_;
    status_ = ReleaseStatus::unknown;
    const bool answered = core->try_await([&](auto wake) {
        core->engine().holds.release(*state, [this, wake](ReleaseStatus status) {
            status_ = status;
            wake();
        });
    });
    // Memory ran out. If it is out again, the keys are left to expire.
    if (!answered) core->reactor().run([&] { core->engine().holds.release(*state, nullptr); });
    return status_;
}

}  // namespace redlock
