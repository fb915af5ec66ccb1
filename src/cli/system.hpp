#pragma once

#include <poll.h>
#include <sys/types.h>

#include <csignal>
#include <optional>

// The calls for supervising a command that differ between systems. `system_linux.cpp` and
// `system_posix.cpp` each define them all.

namespace redlock::cli {

/// Whether the next three do anything. POSIX has no call for them, and nor has macOS.
extern const bool can_adopt_orphans;

/// Makes this process the parent of any descendant whose own parent ends.
void adopt_orphans();
/// Has this process killed when its parent ends.
void die_with_parent();
/// Sets the kernel's name for this process, which is apart from its arguments.
void set_program_name(const char* name);

struct Signal {
    int number = SIGCHLD;
    pid_t sender = 0;  ///< Zero for the kernel, and for a process outside this container.
};

/// A descriptor that is readable while one of `signals` is there to take, or -1 with `errno` set.
/// All threads must block them. A process has one queue, and a forked child opens its own.
int open_signal_queue(const sigset_t& signals);
/// Like `poll`, among whose sources is the queue. Signals may reach the queue only during this.
void poll_with_signals(pollfd* sources, nfds_t count, int timeout_ms, const sigset_t& signals);
/// Does not block.
std::optional<Signal> take_signal(int queue);

}  // namespace redlock::cli
