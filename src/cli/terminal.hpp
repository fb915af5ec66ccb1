#pragma once

#include <fcntl.h>
#include <unistd.h>

namespace redlock::cli {

/// The controlling terminal. Without one, no group has it and passing it does nothing. Its members
/// are safe between fork and exec, and need SIGTTOU to be blocked.
class Terminal {
public:
    Terminal() = default;
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal() {
        if (descriptor_ >= 0) close(descriptor_);
    }

    /// Whether `group` is in the foreground: it may read, and it gets Ctrl-C.
    [[nodiscard]] bool is_with(pid_t group) const { return tcgetpgrp(descriptor_) == group; }

    void pass(pid_t from, pid_t to) const {
        if (is_with(from)) tcsetpgrp(descriptor_, to);
    }

private:
    int descriptor_ = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
};

}  // namespace redlock::cli
