#pragma once

#include <string>
#include <vector>

#include <redlock/inspection.hpp>

// What `list`, `show`, `watch`, `doctor` and `deadlocks` print. All of it is safe on a terminal.

namespace redlock::cli {

struct DeadlockReport {
    std::vector<Deadlock> cycles;
    std::string key_prefix;
    /// The servers were given by `--url`, which may have a password and so is never repeated.
    bool needs_url = false;
};

std::string to_table(const LockInfo& lock);
std::string to_table(const std::vector<LockInfo>& locks);
std::string to_table(const std::vector<Finding>& findings);
std::string to_table(const DeadlockReport& report);

/// The time and every holder, on one line.
std::string to_line(const LockInfo& lock);

std::string to_json(const LockInfo& lock);
std::string to_json(const std::vector<LockInfo>& locks);
std::string to_json(const std::vector<Finding>& findings);
std::string to_json(const DeadlockReport& report);

/// What keeps others from the lock, such as "held by 41@web-1 for 2m03s". Empty if nothing does.
std::string obstacle(const LockInfo& lock);

}  // namespace redlock::cli
