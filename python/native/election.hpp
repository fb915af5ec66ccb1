#pragma once

// `Election::run` blocks and cannot be interrupted, so it runs on a thread of its own, and lends
// each term to Python.

#include <thread>

#include "holding.hpp"

namespace redlock::python {

/// The result is an `Office` once elected, or None after a resignation.
inline Pending start_campaign(const Election& election, Address address) {
    Pending pending;
    std::thread{[election, tell = pending.callback(address)]() mutable {
        struct TermEnded {};
        std::future<Office::Ended> ending;
        try {
            election.run([&](const Term& term) {
                Office office{term, {}};
                ending = office.ending.get_future();
                tell(std::move(office));
                ending.wait();
                throw TermEnded{};
            });
            tell(std::error_code{});
        } catch (const TermEnded&) {
            try {
                ending.get()({});
            } catch (const std::future_error&) {
                // The office was dropped, so nobody waits for its end.
            }
        } catch (const std::exception&) {
            tell(std::current_exception());
        }
    }}.detach();
    return pending;
}

/// Its result comes once the name is released.
inline Pending start_leaving(Office& office, Address address) {
    Pending pending;
    office.ending.set_value(pending.callback(address));
    return pending;
}

/// `Term::wait_for`, which a signal's handler can interrupt.
inline bool wait_in_term(const Term& term, double wait) {
    constexpr Seconds step = milliseconds{50};
    const auto began = std::chrono::steady_clock::now();
    for (Seconds left{wait};; left = Seconds{wait} - (std::chrono::steady_clock::now() - began)) {
        const bool goes_on = without_gil([&] { return term.wait_for(std::min(left, step)); });
        if (!goes_on || left <= step) return goes_on;
        if (PyErr_CheckSignals() != 0) throw py::error_already_set{};
    }
}

}  // namespace redlock::python
