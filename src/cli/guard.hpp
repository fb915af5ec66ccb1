#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "deadline.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace redlock::cli {

/// What the guard needs to start a command.
struct Launch {
    std::vector<std::string> command;
    /// This program's own `argv`, which the guard overwrites to go by another name.
    char** own_arguments;
    const Signals& signals;
    const Terminal& terminal;
    Deadline& deadline;
    pid_t holders_group;
    bool passes_terminal;
};

/// A second process, `lock-guard`, which is the command's parent and keeps track of all that the
/// command starts: see `Descendants`. It kills them all if the lock's holder dies, stops them by
/// the `Deadline` even if the holder is frozen, and ends by itself once none is left. Make it
/// before any thread or connection, so that it inherits none.
class Guard {
public:
    struct Report {
        enum class Type {
            started,      ///< `value` is the command's pid, and its group.
            not_started,  ///< `value` is the errno.
            changed,      ///< `value` is the command's status from waitpid.
            signalled,    ///< `value` is a signal that the guard got from `sender`.
        };
        Type type = Type::not_started;
        int value = 0;
        pid_t sender = 0;
    };

    explicit Guard(const Launch& launch);
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    /// Ends the guard, and lets what is below it run on.
    ~Guard();

    /// Has the command started. Each of `variables` is `NAME=value`, or a `NAME` to unset. Returns
    /// its pid, or 0 if the guard was killed.
    [[nodiscard]] pid_t start(const std::vector<std::string>& variables) const;
    /// Does not block. SIGCHLD follows each report.
    [[nodiscard]] std::optional<Report> next_report() const;

    /// Reaps every child of this process that has ended; as PID 1 it has those of others too.
    void reap();
    /// Zero once it has been reaped.
    [[nodiscard]] pid_t pid() const { return pid_; }

private:
    pid_t pid_ = 0;
    int socket_ = -1;  // The guard acts when this closes.
};

}  // namespace redlock::cli
