#include "signals.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <initializer_list>
#include <system_error>

namespace redlock::cli {
namespace {

/// Removes the handler that a signal queue may have set, and returns the action as it was.
struct sigaction drop_handler(int signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) static_cast<void>(std::signal(signal, SIG_DFL));
    return action;
}

}  // namespace

Signals::Signals() {
    // An ignored SIGCHLD would have the kernel throw away the command's status.
    static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
    sigemptyset(&awaited_);
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH,
                             SIGTSTP, SIGCONT, SIGCHLD}) {
        struct sigaction action {};
        sigaction(signal, nullptr, &action);
        if (action.sa_handler != SIG_IGN || signal == SIGCONT) sigaddset(&awaited_, signal);
    }
    // Neither a closed pipe nor the terminal may end or stop renewals while the command runs on.
    sigset_t blocked = awaited_;
    for (const int signal : {SIGPIPE, SIGTTIN, SIGTTOU}) sigaddset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, &original_);
    queue_ = open_signal_queue(awaited_);
    if (queue_ < 0) throw std::system_error{errno, std::generic_category(), "cannot await signals"};
}

Signal Signals::wait(std::optional<std::chrono::steady_clock::time_point> until) const {
    using std::chrono::milliseconds;
    milliseconds limit{-1};
    if (until) {
        limit =
            std::clamp(std::chrono::ceil<milliseconds>(*until - std::chrono::steady_clock::now()),
                       milliseconds{0}, milliseconds{INT_MAX});
    }
    pollfd queue{queue_, POLLIN, 0};
    poll_with_signals(&queue, 1, static_cast<int>(limit.count()), awaited_);
    return take_signal(queue_).value_or(Signal{});
}

void Signals::wake() { kill(getpid(), SIGCHLD); }

void Signals::restore() const {
    for (int signal = 1; signal < NSIG; ++signal) {
        if (sigismember(&awaited_, signal) == 1) drop_handler(signal);
    }
    pthread_sigmask(SIG_SETMASK, &original_, nullptr);
}

void Signals::submit_to(int signal, pid_t target) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    const struct sigaction before = drop_handler(signal);
    kill(target, signal);
    pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
    pthread_sigmask(SIG_BLOCK, &one, nullptr);
    sigaction(signal, &before, nullptr);
}

bool Signals::is_pending(int signal) {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, signal) == 1;
}

}  // namespace redlock::cli
