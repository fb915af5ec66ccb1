#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "history.hpp"

namespace redlock::faults {

struct Verdict {
    /// Acknowledged increments that the store does not show.
    std::size_t lost_updates = 0;
    /// Overlaps of valid leases that a fault accounts for.
    std::size_t allowed_overlaps = 0;
    /// Every other broken promise, a line each.
    std::vector<std::string> violations{};
};

/// Judges a run of workers 0 to `workers` - 1, whose leases were `lease` long.
Verdict check(const History& history, int workers, Time lease);

}  // namespace redlock::faults
