#pragma once

#include <chrono>

#include <redlock/detail/export.hpp>
#include <redlock/lockable.hpp>

namespace redlock {

/// What becomes of a job whose run crashed: it lost its lease, or an exception destroyed that.
enum class OnCrash {
    skip,   ///< It counts as done: the job does not start again.
    retry,  ///< It is still to do: another node may start it again.
};

enum class JobOutcome {
    ran,      ///< This call ran it.
    done,     ///< Another has run it.
    running,  ///< Another is still at it.
};

[[nodiscard]] REDLOCK_API std::string to_string(OnCrash on_crash);
[[nodiscard]] REDLOCK_API std::string to_string(JobOutcome outcome);

namespace detail {

/// What both kinds of job can do.
class REDLOCK_API JobLock : public Acquirable {
public:
    /// Calls `work` if the job is still to do. While another runs it, this waits as a standby for
    /// up to `wait`. If `work` throws, the job is still to do and the exception passes on. Throws
    /// `Errc::lost` if the lease was not held to the end, and otherwise as `try_acquire_for` does.
    JobOutcome run(Timeout wait, const Callback<const Lease&>& work) const;

    /// Releases `run`, a lease from this object, and leaves the job still to do. The result is as
    /// for `Lease::release()`; with any but `released`, `OnCrash` may decide instead. A lease that
    /// is empty or was released before is left as it is.
    ReleaseStatus abandon(Lease& run) const;

protected:
    using Acquirable::Acquirable;
};

}  // namespace detail

/// Gives one lease a period, among all the nodes that ask. Periods are counted from the Unix epoch
/// on the server's clock. Releasing the lease marks its period as finished.
///
/// A try or a timed wait is empty if this period is finished, unless the next starts within the
/// wait. One that starts in a period's last eighth, and its last 2.5 s, first waits for the next.
/// `acquire()` waits for a period that is still to run, so a loop around it is a scheduler.
class REDLOCK_API OncePerPeriod : public detail::JobLock {
public:
    /// The start of the period that `run`, a lease from this object, was granted for.
    [[nodiscard]] std::chrono::system_clock::time_point period_of(const Lease& run) const;

private:
    friend struct detail::Access;
    explicit OncePerPeriod(const detail::Handle& handle) : JobLock{handle} {}
};

/// Gives one lease, among all the nodes that ask, and then remembers for a time that the job is
/// done. That time counts from the end of the run. Put the date or a batch number in the name.
///
/// A try or a timed wait is empty as soon as the job is done. `acquire()` waits until the run is
/// abandoned or forgotten.
class REDLOCK_API OnceFor : public detail::JobLock {
private:
    friend struct detail::Access;
    explicit OnceFor(const detail::Handle& handle) : JobLock{handle} {}
};

}  // namespace redlock
