// Compiles if the names and headers of release 1.0 still work.

#include <chrono>
#include <type_traits>
#include <utility>

#include <redlock/detail/function.hpp>
#include <redlock/detail/timeout.hpp>

// Those two headers are enough for these.
static_assert(redlock::detail::Timeout{std::chrono::seconds{1}}.value() == std::chrono::seconds{1});
static_assert(std::is_same_v<redlock::detail::Timeout, redlock::Timeout>);
static_assert(std::is_same_v<redlock::detail::Function<int>, redlock::Callback<int>>);

#include <redlock/mutex.hpp>

redlock::Lease acquire_and_watch(const redlock::Mutex& mutex, redlock::detail::Function<> on_lost) {
    redlock::Lease lease = mutex.try_acquire_for(redlock::detail::Timeout::forever);
    lease.on_lost(std::move(on_lost));
    return lease;
}
