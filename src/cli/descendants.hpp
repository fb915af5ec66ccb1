#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "processes.hpp"

namespace redlock::cli {

/// Finds the processes that a command has started.
///
/// Where orphans can be adopted, they all stay below the `root` that adopts them. Elsewhere an
/// orphan leaves the tree. It is then found only if it is in the command's group, or if `track` saw
/// it while it had a parent.
class Descendants {
public:
    enum class Asked { none, group, all };

    /// Those in `spared`, and what is below them, are never found.
    explicit Descendants(std::vector<Process> spared = {}) : spared_{std::move(spared)} {}

    /// How often to call `track`. Empty where that is not needed.
    static std::optional<std::chrono::milliseconds> tracking_interval();

    void include_group(pid_t group) { group_ = group; }
    /// Notes who is there now. Also call it before a signal that may make orphans.
    void track(pid_t root);

    std::vector<Process> find(pid_t root);
    /// Whether any is still running of which `waitpid` in `root` may never tell.
    bool any_unadopted(pid_t root);
    /// Sends them SIGTERM, except those who have it `already`, and continues any that are stopped.
    void ask_to_end(pid_t root, Asked already);
    /// Sends them SIGKILL, and looks again until it finds none that is new.
    void kill_all(pid_t root);

private:
    [[nodiscard]] bool is_spared(const Process& process) const;
    [[nodiscard]] bool is_known(const Process& process) const;

    std::vector<Process> spared_;
    std::optional<pid_t> group_;
    std::map<pid_t, std::uint64_t> births_;  // Of those that the last search found.
};

}  // namespace redlock::cli
