#pragma once

#include <string>
#include <vector>

#include <redlock/inspection.hpp>

// What `list`, `show`, `watch` and `doctor` print. All of it is safe on a terminal.

namespace redlock::cli {

std::string to_table(const LockInfo& lock);
std::string to_table(const std::vector<LockInfo>& locks);
std::string to_table(const std::vector<Finding>& findings);

/// The time and every holder, on one line.
std::string to_line(const LockInfo& lock);

std::string to_json(const LockInfo& lock);
std::string to_json(const std::vector<LockInfo>& locks);
std::string to_json(const std::vector<Finding>& findings);

/// What keeps others from the lock, such as "held by 41@web-1 for 2m03s". Empty if nothing does.
std::string obstacle(const LockInfo& lock);

}  // namespace redlock::cli
