#pragma once

#include <vector>

#include "verification/sim/checker.hpp"

namespace redlock::sim {

/// No extension or period is longer, and on a quorum no lease.
inline constexpr Millis restart_guard = 1500ms;

/// Longer than any lease or extension, so that it protects even a holder that is frozen.
inline constexpr Millis long_grace = 3200ms;

/// The setting of a run, drawn from its seed.
struct Plan {
    enum class Theme {
        mutex,
        recursive,
        shared,
        semaphore,
        multi,
        period,
        passing,    ///< Among the threads of a client.
        hand_over,  ///< From one client's release to another's waiter.
        pool,
        mixed,
        weights,
        resizing,
        downgrade,
        transfer,
    };

    Plan(World& world, std::uint64_t seed);

    bool crowds_permits() const {
        return theme == Theme::semaphore || theme == Theme::weights || theme == Theme::resizing;
    }
    /// What the threads of one client choose from.
    std::vector<Want> draw_wants(World& world) const;

    Theme theme;
    std::size_t servers;
    std::size_t clients;
    /// Nothing fails, so no call may either.
    bool calm;
    /// The servers have only just started.
    bool fresh;
    /// The most by which the servers' clocks differ at the start.
    Duration skew;
    Millis lease;
    std::size_t permits;
    /// Also how long a `once_for` job is remembered.
    Millis period;
    OnCrash on_crash;
    /// The job of `Theme::period` is a `once_for`.
    bool once = false;
    /// No grant of that job reaches its caller's code.
    bool drops_runs = false;
    Millis grace{};
    bool denies_info = false;
    /// Servers restart, and nothing else fails. Leases are longer than the grace, and none may be
    /// lost.
    bool only_restarts = false;
    Weather weather{};
};

}  // namespace redlock::sim
