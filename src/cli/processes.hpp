#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

// The system's table of processes. `processes_proc.cpp` and `processes_macos.cpp` each read it.

namespace redlock::cli {

struct Process {
    pid_t pid = 0;
    pid_t parent = 0;
    pid_t group = 0;
    /// When it started, in the system's own unit. It tells this from a later process with its pid.
    std::uint64_t birth = 0;
    bool is_zombie = false;
};

/// Empty if the table cannot be read.
std::vector<Process> all_processes();

/// Whether `pid` is a systemd from which this process descends.
bool is_our_systemd(pid_t pid);

}  // namespace redlock::cli
