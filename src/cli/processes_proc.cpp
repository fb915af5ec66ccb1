// Reads /proc. If that is missing, or is another PID namespace's, there seem to be no processes.

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>

#include "processes.hpp"

namespace redlock::cli {
namespace {

bool proc_is_ours() {
    std::error_code error;
    return std::filesystem::read_symlink("/proc/self", error) == std::to_string(getpid());
}

/// Empty if the process has gone.
std::optional<Process> read_process(const std::string& pid) {
    std::string stat;
    std::getline(std::ifstream{"/proc/" + pid + "/stat"}, stat, '\0');
    // The program's name is in brackets, and may itself have any character.
    const std::size_t name_end = stat.rfind(')');
    if (name_end == std::string::npos) return std::nullopt;
    std::istringstream fields{pid + stat.substr(name_end + 1)};
    Process process;
    char state = 0;
    fields >> process.pid >> state >> process.parent >> process.group;
    // The group is field 5, and the start time is field 22.
    std::string skipped;
    for (int field = 6; field < 22; ++field) fields >> skipped;
    fields >> process.birth;
    process.is_zombie = state == 'Z';
    return fields ? std::optional{process} : std::nullopt;
}

}  // namespace

std::vector<Process> all_processes() {
    std::vector<Process> all;
    if (!proc_is_ours()) return all;
    std::error_code error;
    for (std::filesystem::directory_iterator next{"/proc", error}, end; next != end;
         next.increment(error)) {
        const std::string name = next->path().filename();
        if (name.find_first_not_of("0123456789") != std::string::npos) continue;
        if (const auto process = read_process(name)) all.push_back(*process);
    }
    return all;
}

bool is_our_systemd(pid_t pid) {
    std::string program;
    std::getline(std::ifstream{"/proc/" + std::to_string(pid) + "/comm"}, program);
    if (program != "systemd") return false;
    pid_t next = getppid();
    while (next > 0 && next != pid && proc_is_ours()) {
        next = read_process(std::to_string(next)).value_or(Process{}).parent;
    }
    return next == pid;
}

}  // namespace redlock::cli
