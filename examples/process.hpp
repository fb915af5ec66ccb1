#pragma once

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <functional>
#include <stdexcept>
#include <utility>

#include "example.hpp"

namespace example {

/// Runs a function in a child process, which never outlives this object. A client does not survive
/// `fork()`, so the function makes its own.
class Process {
public:
    explicit Process(const std::function<void()>& body) {
        std::cout.flush();
        pid_ = fork();
        if (pid_ < 0) throw std::runtime_error{"cannot start a process"};
        if (pid_ > 0) return;

        prctl(PR_SET_PDEATHSIG, SIGKILL);
        try {
            body();
        } catch (const std::exception& error) {
            _exit(report(error));
        }
        std::cout.flush();
        _exit(EXIT_SUCCESS);
    }

    Process(Process&& other) noexcept : pid_{std::exchange(other.pid_, 0)} {}

    ~Process() {
        if (pid_ == 0) return;
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }

    /// Waits until the process has ended, or has frozen itself with SIGSTOP.
    void wait() {
        int status = 0;
        waitpid(pid_, &status, WUNTRACED);
        if (WIFSTOPPED(status)) return;
        pid_ = 0;
        const bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
        if (status != 0 && !killed) throw std::runtime_error{"a child process failed"};
    }

    void thaw() const {
        if (pid_ != 0) kill(pid_, SIGCONT);
    }

private:
    pid_t pid_ = 0;
};

}  // namespace example
