#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "signals.hpp"
#include "terminal.hpp"

namespace redlock::cli {

/// A command in a process group of its own, so that all it starts can be stopped together. To the
/// calling shell and the terminal it behaves as if it had been run directly.
class Job {
public:
    /// How the command ended.
    struct End {
        int status = 0;  ///< As a shell would report it.
        int signal = 0;  ///< The signal that killed it, if one did.
        /// That signal came from the keyboard, and reached the command's group alone.
        bool typed = false;
    };

    /// Forks a guard, which kills the group if this process dies. Make it before any thread or
    /// connection, so that the guard inherits none.
    explicit Job(const Signals& signals);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    /// Kills a command that is still running. What a finished one left behind is let be.
    ~Job();

    /// `variable` is a `NAME=value` for its environment. A command that cannot be executed is
    /// reported, and ends as it would in a shell.
    void start(std::vector<std::string> command, std::string variable);

    /// Empty while the command lives. If it was suspended, this process follows it, and returns
    /// with SIGCONT pending.
    std::optional<End> poll();

    void forward(int signal);

    /// Asks the whole group to end, and kills what is left after `grace`.
    void terminate(std::chrono::milliseconds grace);

private:
    [[noreturn]] void guard(int life_line) const;
    [[noreturn]] void become(char** command, char** environment, pid_t parent, int errors) const;
    void follow_stop(int signal);
    void record_end(int wait_status);

    const Signals& signals_;
    Terminal terminal_;
    pid_t own_group_;
    /// In a pipeline, a neighbour such as a pager may need the terminal. There the command gets it
    /// only once it tries to use it.
    bool wants_terminal_;
    pid_t guard_ = 0;
    int life_line_ = -1;  // The guard acts when this closes.
    pid_t command_ = 0;   // Also its group.
    int last_forwarded_ = 0;
    bool suspending_ = false;
    std::optional<End> end_;
};

}  // namespace redlock::cli
