#pragma once

// Taking and giving up leases. The GIL guards every object here.

#include <future>
#include <variant>

#include "gil.hpp"
#include "mailbox.hpp"
#include "values.hpp"

namespace redlock::python {

/// Leaves a job still to do. Empty for other kinds of lock.
using Abandon = std::function<ReleaseStatus(Lease&)>;

/// Owns a lease.
class Hold {
public:
    Hold(Lease lease, Abandon abandon)
        : view{lease.view()}, lease_{std::move(lease)}, abandon_{std::move(abandon)} {}
    /// Only a release marks a job as done, so a run that Ctrl-C drops is still to do.
    ~Hold() { abandon_ ? static_cast<void>(abandon_(lease_)) : lease_.async_release(); }

    /// None for an empty lease.
    static py::object of(Lease lease, const Abandon& abandon) {
        if (lease.token() == 0) return py::none{};
        return py::cast(std::make_unique<Hold>(std::move(lease), abandon));
    }

    /// False if the lease was lost.
    bool release() {
        Lease lease = std::move(lease_);
        return without_gil([&] { return lease.release(); }) != ReleaseStatus::lost;
    }
    void abandon() {
        Lease lease = std::move(lease_);
        without_gil([&] { return abandon_(lease); });
    }
    Lease& lease() { return lease_; }

    const LeaseView view;

private:
    Lease lease_;
    const Abandon abandon_;
};

/// A term that is lent to Python. It ends when `ending` is set or destroyed.
struct Office {
    using Ended = Callback<std::error_code>;
    Term term;
    std::promise<Ended> ending;
};

/// An asynchronous call of the library, which both threads and tasks wait for.
class Pending {
public:
    /// The call's callback. It tells `address` when `result()` will no longer block.
    auto callback(Address address) {
        std::promise<Outcome> promise;
        outcome_ = promise.get_future();
        return [address, promise = std::move(promise)](auto outcome) mutable {
            // The promise goes at once, or it would keep an outcome that nobody wants.
            std::exchange(promise, {}).set_value(std::move(outcome));
            if (address != 0) post->wakeups.post({address});
        };
    }

    /// Call it once. If a signal's handler raises, the call is cancelled.
    py::object result() {
        Pending taken = std::move(*this);
        const auto ready = [&] {
            return taken.outcome_.wait_for(milliseconds{50}) == std::future_status::ready;
        };
        // An event loop keeps the GIL, or it might have to wait for it behind a busy thread.
        bool done = taken.outcome_.wait_for(milliseconds{0}) == std::future_status::ready;
        while (!done) {
            done = without_gil(ready);
            if (PyErr_CheckSignals() != 0) throw py::error_already_set{};
        }
        return std::visit([&](auto outcome) { return taken.open(std::move(outcome)); },
                          taken.outcome_.get());
    }

    /// A grant that has come, or is on its way, is released.
    void cancel() { *this = {}; }

    PendingAcquire wait;
    Abandon abandon;

private:
    using Outcome =
        std::variant<AcquireResult, ReleaseStatus, std::error_code, Office, std::exception_ptr>;

    py::object open(AcquireResult result) const { return Hold::of(result.get(), abandon); }
    static py::object open(ReleaseStatus status) { return py::cast(status != ReleaseStatus::lost); }
    static py::object open(Office office) { return py::cast(std::move(office)); }
    static py::object open(const std::exception_ptr& error) { std::rethrow_exception(error); }
    static py::object open(std::error_code error) {
        if (!error) return py::none{};
        throw Error{static_cast<Errc>(error.value()), "cannot extend: " + error.message()};
    }

    std::future<Outcome> outcome_;
};

/// Gives leases of one lock.
struct Source {
    Acquirable lock;
    Abandon abandon{};

    template <class Job>
    static Source of_job(const Job& job) {
        return {job, [job](Lease& run) { return job.abandon(run); }};
    }

    /// Blocks. Only the library's asynchronous wait can be interrupted, but its blocking one is
    /// much quicker. So while a thread's waits are short, each begins with a short blocking one. If
    /// that runs out, the caller joins the queue anew, which a fair lock does not allow.
    py::object acquire(double wait, bool fair) const {
        constexpr Seconds short_wait = milliseconds{100};
        thread_local bool last_was_short = false;
        const auto began = std::chrono::steady_clock::now();
        const auto spent = [&]() -> Seconds { return std::chrono::steady_clock::now() - began; };
        if (last_was_short && !fair) {
            const bool is_all = Seconds{wait} <= short_wait;
            try {
                Lease lease = without_gil(
                    [&] { return lock.try_acquire_for(is_all ? Seconds{wait} : short_wait); });
                if (is_all || lease.token() != 0) return Hold::of(std::move(lease), abandon);
            } catch (const Error& error) {
                if (is_all || error.errc() != Errc::unavailable) throw;
            }
        }
        last_was_short = false;
        py::object hold = start_acquire(wait - spent().count(), 0).result();
        last_was_short = spent() < short_wait;
        return hold;
    }

    Pending start_acquire(double wait, Address address) const {
        AsyncOptions options;
        options.delivery = Delivery::at_once;   // Not behind the pause of `log_event`.
        options.release_asynchronously = true;  // Destructors run under the GIL.
        Pending pending;
        pending.abandon = abandon;
        pending.wait = lock.async_acquire_with(Seconds{wait}, pending.callback(address), options);
        return pending;
    }
};

}  // namespace redlock::python
