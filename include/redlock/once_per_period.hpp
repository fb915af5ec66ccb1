#pragma once

#include <chrono>

#include <redlock/detail/export.hpp>
#include <redlock/lockable.hpp>

namespace redlock {

/// What becomes of a period whose run lost its lease without releasing it.
enum class OnCrash {
    skip,   ///< It counts as done: the job starts at most once a period.
    retry,  ///< Another node may run it: the job may start again within the period.
};

/// Gives one lease a period, among all the nodes that ask. Periods are counted from the Unix epoch
/// on the server's clock. Releasing the lease marks its period as finished.
///
/// `try_acquire()` is empty while a run is under way or this period is finished. `acquire()` waits
/// for a period that is still to run, so a loop around it is a scheduler.
class REDLOCK_API OncePerPeriod : public Acquirable {
public:
    /// The start of the period that `run`, a lease from this object, was granted for.
    [[nodiscard]] std::chrono::system_clock::time_point period_of(const Lease& run) const;

private:
    friend struct detail::Access;
    explicit OncePerPeriod(const detail::Handle& handle) : Acquirable{handle} {}
};

}  // namespace redlock
