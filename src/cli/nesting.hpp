#pragma once

#include "arguments.hpp"

// A run inside a run of the same lock would wait for its own parent. Each run adds its label to
// REDLOCK_HOLDERS, so an inner one can tell that from the lock's holders, however it names the
// server.

namespace redlock::cli {

/// Adds this process to REDLOCK_HOLDERS, for the command to inherit. Call it before any thread.
void announce_to_inner_runs(const RunOptions& options);

/// Throws `invalid_argument` if the lock cannot be had until an enclosing run ends.
void refuse_to_wait_for_outer_run(const Arguments& arguments, const Client& client);

}  // namespace redlock::cli
