// Compiles if the names and headers of release 1.0 still work.

#include <chrono>
#include <tuple>
#include <type_traits>
#include <utility>

#include <redlock/detail/function.hpp>
#include <redlock/detail/timeout.hpp>

// Those two headers are enough for these.
static_assert(redlock::detail::Timeout{std::chrono::seconds{1}}.value() == std::chrono::seconds{1});
static_assert(std::is_same_v<redlock::detail::Timeout, redlock::Timeout>);
static_assert(std::is_same_v<redlock::detail::Function<int>, redlock::Callback<int>>);

#include <redlock/redlock.hpp>

redlock::Lease acquire_and_watch(const redlock::Mutex& mutex, redlock::detail::Function<> on_lost) {
    redlock::Lease lease = mutex.try_acquire_for(redlock::detail::Timeout::forever);
    lease.on_lost(std::move(on_lost));
    return lease;
}

namespace redlock {

// A program may hand any of these to `std::bind` or `std::async`, so none may gain an overload.
auto functions_with_one_signature() {
    return std::make_tuple(
        &LeaseView::token, &LeaseView::held, &LeaseView::check, &LeaseView::valid_until,
        &LeaseView::on_lost, &Lease::token, &Lease::held, &Lease::check, &Lease::valid_until,
        &Lease::on_lost, &Lease::view, &Lease::extend, &Lease::release, &AcquireResult::get,
        &AcquireResult::error, &PendingAcquire::cancel, &PendingAcquire::detach,
        &Acquirable::acquire, &Acquirable::try_acquire, &Acquirable::try_acquire_for,
        &Acquirable::async_acquire, &Lockable::lock, &Lockable::try_lock, &Lockable::try_lock_for,
        &Lockable::unlock, &Lockable::lease, &OncePerPeriod::period_of, &LockPool::mutex,
        &LockPool::size, &SharedMutex::lock_shared, &SharedMutex::try_lock_shared,
        &SharedMutex::try_lock_shared_for, &SharedMutex::unlock_shared,
        &SharedMutex::acquire_shared, &SharedMutex::try_acquire_shared,
        &SharedMutex::try_acquire_shared_for, &SharedMutex::async_acquire_shared,
        &SharedMutex::readers, &StripedMutex::stripe_of, &StripedMutex::stripes,
        &StripedMutex::stripe, &Client::mutex, &Client::recursive_mutex, &Client::shared_mutex,
        &Client::semaphore, &Client::striped_mutex, &Client::once_per_period, &Client::pool,
        &Client::ping, &Client::close, &Client::inspect, &Client::list, &Client::force_release,
        &Client::diagnose, &error_category, &make_error_code, &Error::errc, &Error::what);
}

}  // namespace redlock
