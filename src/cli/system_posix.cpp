#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "system.hpp"

// The signal queue is a pipe that a handler writes to. macOS has no `sigtimedwait`, and it discards
// SIGCHLD and SIGWINCH unless they have a handler, even while they are blocked.

namespace redlock::cli {
namespace {

volatile std::sig_atomic_t queue_input = -1;

void enqueue(int number, siginfo_t* details, void* /*context*/) {
    const int interrupted_errno = errno;
    const Signal signal{number, details->si_pid};
    [[maybe_unused]] const ssize_t written = write(queue_input, &signal, sizeof signal);
    errno = interrupted_errno;
}

}  // namespace

const bool can_adopt_orphans = false;

void adopt_orphans() {}

void die_with_parent() {}

void set_program_name(const char* /*name*/) {}

int open_signal_queue(const sigset_t& signals) {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) < 0) return -1;
    for (const int end : ends) {
        fcntl(end, F_SETFL, O_NONBLOCK);
        fcntl(end, F_SETFD, FD_CLOEXEC);
    }
    queue_input = ends[1];

    struct sigaction action {};
    action.sa_sigaction = enqueue;
    action.sa_mask = signals;
    action.sa_flags = SA_SIGINFO;
    for (int number = 1; number < NSIG; ++number) {
        if (sigismember(&signals, number) == 1) sigaction(number, &action, nullptr);
    }
    return ends[0];
}

void poll_with_signals(pollfd* sources, nfds_t count, int timeout_ms, const sigset_t& signals) {
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    poll(sources, count, timeout_ms);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

std::optional<Signal> take_signal(int queue) {
    Signal signal;
    return read(queue, &signal, sizeof signal) > 0 ? std::optional{signal} : std::nullopt;
}

}  // namespace redlock::cli
