#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <redlock/client.hpp>

namespace redlock::cli {

enum class Action { print_text, run, list, show, watch, release, doctor, deadlocks };

struct RunOptions {
    std::vector<std::string> command;
    /// `max()` is for ever. Empty only for a job, which then waits for nothing but an outage.
    std::optional<std::chrono::milliseconds> wait;
    std::chrono::milliseconds kill_after{5'000};
    LockOptions lock;
    bool shared = false;
    std::optional<std::size_t> permits;
    std::size_t weight = 1;
    std::optional<std::chrono::milliseconds> period;
    std::optional<std::chrono::milliseconds> memory;  ///< From `--once-for`.
    bool retry_crashed = false;
    bool retry_failed = false;
    int busy_status = 0;
    std::vector<std::string> outer_runs;  ///< The labels of the runs that this one is inside.

    [[nodiscard]] bool is_job() const { return period || memory; }
    [[nodiscard]] bool is_paused() const { return permits == std::size_t{0}; }
};

/// What the command line and the environment ask for.
struct Arguments {
    Action action = Action::print_text;
    std::string text;  ///< The help, the version, the man page or completions.
    std::vector<std::string> urls;
    bool urls_from_options = false;
    ClientOptions client;
    std::string name;
    std::string pattern = "*";
    /// The one process that `release` is for, or the process or service that `list` is for.
    std::optional<std::string> holder;
    bool json = false;
    RunOptions run;

    [[nodiscard]] Client make_client() const {
        return urls.size() == 1 ? Client{urls.front(), client} : Client::quorum(urls, client);
    }
};

/// `words` is the command line without the program's name. Throws `invalid_argument`, with a
/// message that repeats no value, as any of them may be a misplaced password.
Arguments parse_arguments(std::vector<std::string> words);

}  // namespace redlock::cli
