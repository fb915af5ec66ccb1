#pragma once

#include <cstdint>
#include <ostream>
#include <string>

namespace redlock::sim {

/// Runs the scenario of one seed. Returns the promise that was broken, or an empty string.
/// `trace` may be null, and does not change the run.
std::string simulate(std::uint64_t seed, std::ostream* trace);

}  // namespace redlock::sim
