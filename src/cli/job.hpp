#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "deadline.hpp"
#include "descendants.hpp"
#include "guard.hpp"
#include "relay.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace redlock::cli {

/// A command in a process group of its own, below a `Guard`, so that all it starts can be stopped
/// together. To the calling shell and the terminal it behaves as if it had been run directly.
class Job {
public:
    /// How the command ended.
    struct End {
        int status = 0;  ///< As a shell would report it.
        int signal = 0;  ///< The signal that killed it, if one did.
        /// That signal came from the keyboard, and reached the command's group alone.
        bool typed = false;
    };

    /// Make it before any thread or connection. `own_arguments` is this program's `argv`.
    Job(const Signals& signals, const RunOptions& options, char** own_arguments);
    Job(const Job&) = delete;
    Job& operator=(const Job&) = delete;
    /// Kills a command that is still running. What a finished one left behind is let be.
    ~Job();

    /// Binds the command to `lease`, and waits for a renewal if too little of that is left to
    /// start on. False if the lease is lost first.
    bool await_time_to_run(LeaseView lease);
    /// See `Guard::start`. A command that cannot be executed is reported, and ends as it would in
    /// a shell.
    void start(const std::vector<std::string>& variables);
    [[nodiscard]] bool started() const { return command_ != 0; }

    /// Waits until there may be something to `attend` to.
    [[nodiscard]] Signal wait() const;
    /// Passes signals on. Empty while the command lives, and if the guard has had to stop it. If it
    /// was suspended, this process follows it, and returns with SIGCONT pending.
    std::optional<End> attend(Signal signal);
    void reap() { guard_.reap(); }

    /// Whether so little of the lease is left, or once was, that the command must be stopped.
    [[nodiscard]] bool is_out_of_time() const { return deadline_.must_stop(); }
    /// Asks the command and all its descendants to end. Kills what is left after `grace`, or
    /// sooner if the lease is about to end.
    void terminate(std::chrono::milliseconds grace);

private:
    void note(Signal signal, Relay::Receiver receiver);
    /// Returns the signal that has stopped the command, or 0.
    int read_reports();
    void forward(int signal);
    /// The process below which the command is, and any orphans that were adopted.
    [[nodiscard]] pid_t root() const;
    void follow_stop(int signal);
    void record_end(int wait_status);
    [[noreturn]] void die_with_the_guard();

    const Signals& signals_;
    Terminal terminal_;
    pid_t own_group_;
    /// In a pipeline, a neighbour such as a pager may need the terminal. There the command gets it
    /// only once it tries to use it.
    bool wants_terminal_;
    /// Without the children from before this program, such as a shell's `tee`.
    Descendants descendants_;
    LeaseView lease_;
    Deadline deadline_;
    Guard guard_;
    Relay relay_;
    pid_t command_ = 0;         // Also its group.
    int last_signal_ = 0;       // That its group got from us or from a supervisor.
    bool reached_all_ = false;  // That signal went to every process.
    bool suspending_ = false;
    std::vector<pid_t> stopped_;  // Of other groups, while the job is suspended.
    std::optional<End> end_;
};

}  // namespace redlock::cli
