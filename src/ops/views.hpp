#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <redlock/inspection.hpp>

#include "ops/cycles.hpp"
#include "redis/reply.hpp"

// What the replies of inspect.lua mean. Nothing here does I/O.

namespace redlock::detail {

bool shows_hold(const Reply& view);
/// The key has something other than a lock.
bool shows_data(const Reply& view);

/// Removes the holds that too few servers have, even if all that were silent have them too. Returns
/// the owners of the rest, in byte order.
std::vector<std::string> keep_likely_holds(std::vector<Reply>& views, std::size_t majority);

std::vector<Identified<WaiterInfo>> waiters_in(const std::vector<Reply>& views);

/// It leaves out the holds of a minority, and an election's terms.
Contest contest_in(std::string name, const std::vector<Reply>& views, std::size_t majority);

/// One account of a lock, from the views of those servers that answered.
LockInfo merge_views(std::string name, const std::vector<Reply>& views, std::size_t majority);

}  // namespace redlock::detail
