#pragma once

#include "arguments.hpp"

namespace redlock::cli {

/// Takes the lock, runs the command under it, and returns the exit status. Call it on the main
/// thread, before there is any other.
int run(const Arguments& arguments);

}  // namespace redlock::cli
