#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>

#include "system.hpp"

namespace redlock::cli {

/// Turns signals into values that the main thread waits for; at other times they are blocked. Make
/// it before any thread, as threads inherit its mask. A signal that was ignored, as SIGHUP is under
/// nohup, stays ignored.
class Signals {
public:
    Signals();

    /// SIGCHLD means "look again": a child has changed, `wake()` was called, or the time is up.
    [[nodiscard]] Signal wait(std::optional<std::chrono::steady_clock::time_point> until) const;
    [[nodiscard]] const sigset_t& awaited() const { return awaited_; }
    /// May be called from any thread.
    static void wake();

    /// Restores the mask and the actions that this process started with. Safe between fork and
    /// exec.
    void restore() const;

    /// Sends `signal` to `target`, which is this process or 0 for its whole group, and takes its
    /// default action here. After a stop, it returns once the process is continued.
    static void submit_to(int signal, pid_t target);
    [[nodiscard]] static bool is_pending(int signal);

private:
    sigset_t awaited_{};
    sigset_t original_{};
    int queue_ = -1;  // Open until the process ends.
};

}  // namespace redlock::cli
