#include <sys/sysctl.h>

#include <array>
#include <cerrno>

#include "processes.hpp"

namespace redlock::cli {
namespace {

std::vector<kinfo_proc> kernel_table() {
    std::array<int, 3> name{CTL_KERN, KERN_PROC, KERN_PROC_ALL};
    for (std::vector<kinfo_proc> table(1024);; table.resize(2 * table.size())) {
        std::size_t bytes = table.size() * sizeof(kinfo_proc);
        if (sysctl(name.data(), name.size(), table.data(), &bytes, nullptr, 0) == 0) {
            table.resize(bytes / sizeof(kinfo_proc));
            return table;
        }
        if (errno != ENOMEM) return {};
    }
}

}  // namespace

std::vector<Process> all_processes() {
    std::vector<Process> all;
    for (const kinfo_proc& entry : kernel_table()) {
        const timeval start = entry.kp_proc.p_starttime;
        all.push_back({entry.kp_proc.p_pid, entry.kp_eproc.e_ppid, entry.kp_eproc.e_pgid,
                       static_cast<std::uint64_t>(start.tv_sec * 1'000'000 + start.tv_usec),
                       entry.kp_proc.p_stat == SZOMB});
    }
    return all;
}

bool is_our_systemd(pid_t /*pid*/) { return false; }

}  // namespace redlock::cli
