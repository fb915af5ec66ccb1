#include "descendants.hpp"

#include <algorithm>
#include <csignal>
#include <set>
#include <utility>

#include "system.hpp"

namespace redlock::cli {

std::optional<std::chrono::milliseconds> Descendants::tracking_interval() {
    if (can_adopt_orphans) return std::nullopt;
    return std::chrono::milliseconds{100};
}

void Descendants::track(pid_t root) {
    if (!can_adopt_orphans) find(root);
}

bool Descendants::is_spared(const Process& process) const {
    return std::any_of(spared_.begin(), spared_.end(), [&](const Process& other) {
        return other.pid == process.pid && other.birth == process.birth;
    });
}

bool Descendants::is_known(const Process& process) const {
    const auto seen = births_.find(process.pid);
    return process.group == group_ || (seen != births_.end() && seen->second == process.birth);
}

std::vector<Process> Descendants::find(pid_t root) {
    std::vector<Process> found;
    std::map<pid_t, std::vector<Process>> others_by_parent;
    for (const Process& process : all_processes()) {
        if (is_spared(process)) continue;
        const bool belongs = process.parent == root || is_known(process);
        (belongs ? found : others_by_parent[process.parent]).push_back(process);
    }
    births_.clear();
    for (std::size_t next = 0; next < found.size(); ++next) {
        const Process parent = found[next];
        births_[parent.pid] = parent.birth;
        const std::vector<Process> children = std::exchange(others_by_parent[parent.pid], {});
        found.insert(found.end(), children.begin(), children.end());
    }
    return found;
}

bool Descendants::any_unadopted(pid_t root) {
    if (can_adopt_orphans) return false;
    const std::vector<Process> found = find(root);
    return std::any_of(found.begin(), found.end(),
                       [](const Process& process) { return !process.is_zombie; });
}

void Descendants::ask_to_end(pid_t root, Asked already) {
    const auto ask = [](pid_t target, bool asked) {
        if (!asked) kill(target, SIGTERM);
        kill(target, SIGCONT);
    };
    track(root);
    if (group_) ask(-*group_, already != Asked::none);
    for (const Process& each : find(root)) {
        if (each.group != group_) ask(each.pid, already == Asked::all);
    }
}

void Descendants::kill_all(pid_t root) {
    std::set<pid_t> killed;
    for (bool any_new = true; any_new;) {
        any_new = false;
        for (const Process& each : find(root)) {
            if (killed.insert(each.pid).second && kill(each.pid, SIGKILL) == 0) any_new = true;
        }
    }
}

}  // namespace redlock::cli
