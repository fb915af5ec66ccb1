#include "signals.hpp"

#include <pthread.h>
#include <unistd.h>

#include <ctime>
#include <initializer_list>

namespace redlock::cli {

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
}

int Signals::wait() const {
    int signal = SIGCHLD;
    sigwait(&awaited_, &signal);
    return signal;
}

int Signals::wait_for(std::chrono::milliseconds time) const {
    const timespec limit{time.count() / 1000, time.count() % 1000 * 1'000'000};
    const int signal = sigtimedwait(&awaited_, nullptr, &limit);
    return signal > 0 ? signal : SIGCHLD;
}

void Signals::wake() { kill(getpid(), SIGCHLD); }

void Signals::restore() const { pthread_sigmask(SIG_SETMASK, &original_, nullptr); }

void Signals::submit_to(int signal, pid_t target) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal);
    kill(target, signal);
    pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
    pthread_sigmask(SIG_BLOCK, &one, nullptr);
}

bool Signals::is_pending(int signal) {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, signal) == 1;
}

}  // namespace redlock::cli
