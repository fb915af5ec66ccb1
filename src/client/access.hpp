#pragma once

#include <memory>

#include <redlock/client.hpp>

#include "client/core.hpp"

namespace redlock::detail {

/// What a lock object stands for.
struct Target {
    std::shared_ptr<Core> core;
    Specs specs;
    /// Acts when the last object that shares it is gone: closes a pool, or releases a writer.
    std::shared_ptr<void> keeper{};
    /// If there are any, the names can be had from these holds alone.
    Predecessors predecessors{};
};

/// An engine's failure as the user should read it, with the lock's name.
Failure about(const LockSpec& spec, Failure failure);

/// The library's way into the private parts of its public classes.
struct Access {
    template <class Lock, class... Arguments>
    static Lock make(Arguments&&... arguments) {
        return Lock{std::forward<Arguments>(arguments)...};
    }

    static Handle handle(Target target) {
        return Handle{std::make_shared<const Target>(std::move(target))};
    }
    static const Handle& handle(const Acquirable& lock) { return lock.handle_; }
    static const Target& target(const Acquirable& lock) { return *lock.handle_.target; }

    static Lease lease(std::shared_ptr<Core> core, LeasePtr state) {
        Lease lease;
        if (state) lease.core_ = std::move(core);
        lease.view_.state_ = std::move(state);
        return lease;
    }
    static const LeasePtr& state(const LeaseView& view) { return view.state_; }
    static const LeasePtr& state(const Lease& lease) { return lease.view_.state_; }
    /// Null once the lease is released.
    static const std::shared_ptr<Core>& core(const Lease& lease) { return lease.core_; }
    /// For a lease that the engine has ended without a release.
    static void mark_released(Lease& lease) {
        lease.core_.reset();
        lease.status_ = ReleaseStatus::released;
    }
    /// `release()`, for a caller who will not learn of a loss from it.
    static void release_unread(Lease& lease) noexcept { lease.release_and_wait(); }
    /// Empties the lease without releasing it.
    static LeasePtr disown(Lease& lease) {
        lease.core_.reset();
        return std::move(lease.view_.state_);
    }

    static AcquireResult result(Lease lease, const LockSpec& spec,
                                const std::optional<Failure>& failure) noexcept {
        AcquireResult result;
        result.lease_ = std::move(lease);
        if (!failure) return result;
        try {
            about(spec, *failure).raise();
        } catch (const Error& error) {
            result.code_ = error.code();
            result.error_ = std::current_exception();
        } catch (const std::bad_alloc&) {
            result.code_ = Failure::out_of_memory().error_code();
            result.error_ = std::current_exception();
        }
        return result;
    }
    static Watch watch(std::shared_ptr<Core> core, std::shared_ptr<Watcher> watcher) {
        Watch watch;
        watch.core_ = std::move(core);
        watch.watcher_ = std::move(watcher);
        return watch;
    }
    static PendingAcquire pending(std::shared_ptr<AsyncCall> call) {
        PendingAcquire pending;
        pending.call_ = std::move(call);
        return pending;
    }
};

/// Blocks the calling thread. The lease is empty if the lock stayed busy.
Lease acquire(const Target& target, Duration wait);
/// The same for a job, but even an endless wait is over once the job is `done` for good.
Lease acquire_run(const Target& target, Duration wait, bool& done);

/// One of these is called as a lease is handed to the caller's code. They matter only to jobs.
void begin_run(const Lease& lease) noexcept;
void begin_run_and_wait(const Lease& lease);

}  // namespace redlock::detail
