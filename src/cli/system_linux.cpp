#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "system.hpp"

namespace redlock::cli {

const bool can_adopt_orphans = true;

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

void set_program_name(const char* name) { prctl(PR_SET_NAME, name); }

int open_signal_queue(const sigset_t& signals) {
    return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

void poll_with_signals(pollfd* sources, nfds_t count, int timeout_ms, const sigset_t& /*signals*/) {
    poll(sources, count, timeout_ms);
}

std::optional<Signal> take_signal(int queue) {
    signalfd_siginfo details{};
    if (read(queue, &details, sizeof details) <= 0) return std::nullopt;
    return Signal{static_cast<int>(details.ssi_signo), static_cast<pid_t>(details.ssi_pid)};
}

}  // namespace redlock::cli
