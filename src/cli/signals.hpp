#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>

namespace redlock::cli {

/// Turns signals into values that the main thread waits for, so there are no handlers. Make it
/// before any thread, as threads inherit its mask. A signal that was ignored, as SIGHUP is under
/// nohup, stays ignored.
class Signals {
public:
    Signals();

    /// SIGCHLD means "look again": a child has changed, or `wake()` was called.
    [[nodiscard]] int wait() const;
    /// Gives SIGCHLD when the time is up, too.
    [[nodiscard]] int wait_for(std::chrono::milliseconds time) const;
    /// May be called from any thread.
    static void wake();

    /// Restores the mask that this process started with. Safe between fork and exec.
    void restore() const;

    /// Sends `signal` to `target`, which is this process or 0 for its whole group, and takes its
    /// default action here. After a stop, it returns once the process is continued.
    static void submit_to(int signal, pid_t target);
    [[nodiscard]] static bool is_pending(int signal);

private:
    sigset_t awaited_{};
    sigset_t original_{};
};

}  // namespace redlock::cli
