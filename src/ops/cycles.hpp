#pragma once

#include <string>
#include <vector>

#include <redlock/inspection.hpp>

// Finds the cycles of waiting among processes. Nothing here does I/O.

namespace redlock::detail {

/// A holder or a waiter, with its id on Redis.
template <class Info>
struct Identified {
    std::string id;
    Info info;
};

/// A lock that somebody waits for.
struct Contest {
    std::string name;
    /// It is a semaphore, so its waiters are stuck only if all of its holders are.
    bool any_holder_frees = false;
    std::vector<Identified<HolderInfo>> holders{};
    std::vector<Identified<WaiterInfo>> waiters{};
};

/// The cycles whose holds and waits are all in both looks, and so all stood at one moment. Each
/// hold that is on a cycle is in at least one of the result. A cycle has two names and two
/// processes at least, since a process's threads often wait for what its other threads hold.
std::vector<Deadlock> find_cycles(const std::vector<Contest>& earlier,
                                  const std::vector<Contest>& later);

}  // namespace redlock::detail
