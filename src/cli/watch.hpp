#pragma once

#include "arguments.hpp"

namespace redlock::cli {

/// Prints who holds a lock, and again at each change, until a signal comes or nobody reads the
/// output. Returns the exit status, unless it ends the process itself.
int watch(const Arguments& arguments);

}  // namespace redlock::cli
