#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <redlock/lockable.hpp>

namespace redlock {

namespace detail {

/// Releases the lease, and throws `lost` unless it was held until then.
REDLOCK_API void release_or_throw(Lease& lease);

template <class Work>
auto work_under(Lease& lease, Work& work) {
    lease.check();
    if constexpr (std::is_void_v<std::invoke_result_t<Work&, const Lease&>>) {
        work(std::as_const(lease));
        release_or_throw(lease);
    } else {
        auto result = work(std::as_const(lease));
        release_or_throw(lease);
        return result;
    }
}

}  // namespace detail

/// Waits for the lock, calls `work(const Lease&)`, releases the lock and returns the work's result.
/// Throws `Errc::lost` if the lock was not held to the end, and otherwise as `acquire()` does. What
/// the work throws passes on.
template <class Work>
auto with_lock(const Acquirable& lock, Work&& work) {
    Lease lease = lock.acquire();
    return detail::work_under(lease, work);
}

/// The same, but it waits only so long. If the lock stays busy, the work is not called, and the
/// result is an empty `std::optional`; or false, for work that returns nothing.
template <class Work>
[[nodiscard]] auto with_lock(const Acquirable& lock, Timeout wait, Work&& work) {
    Lease lease = lock.try_acquire_for(wait);
    const bool granted = lease.token() != 0;
    using Result = decltype(detail::work_under(lease, work));
    if constexpr (std::is_void_v<Result>) {
        if (granted) detail::work_under(lease, work);
        return granted;
    } else {
        if (!granted) return std::optional<Result>{};
        return std::optional<Result>{detail::work_under(lease, work)};
    }
}

}  // namespace redlock
