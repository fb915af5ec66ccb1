#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lease/acquire/takeover.hpp"

// The text that passes a lease to another process. docs/key-format.md specifies it.

namespace redlock::detail {

/// `owners` has the id of each spec's hold.
std::string write_claim(const Specs& specs, const std::vector<std::string>& owners);

/// One for each spec. Throws `invalid_argument` if the claim is damaged, or for another lock.
std::vector<Predecessor> read_claim(const Specs& specs, std::string_view claim);

}  // namespace redlock::detail
