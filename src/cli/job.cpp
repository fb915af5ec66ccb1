// The command's calls that are particular to Linux are all here.

#include "job.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include "status.hpp"
#include "text.hpp"

namespace redlock::cli {
namespace {

int checked(int result, const char* what) {
    if (result < 0) throw std::system_error{errno, std::generic_category(), what};
    return result;
}

/// The end to read, then the end to write.
std::array<int, 2> make_pipe() {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
    return ends;
}

bool send_number(int pipe, int number) { return write(pipe, &number, sizeof number) > 0; }

/// Zero once every writer has closed the pipe.
int receive_number(int pipe) {
    int number = 0;
    return read(pipe, &number, sizeof number) > 0 ? number : 0;
}

std::vector<char*> environment_with(std::string& variable) {
    const std::string name = variable.substr(0, variable.find('=') + 1);
    std::vector<char*> entries;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (std::string_view{*entry}.substr(0, name.size()) != name) entries.push_back(*entry);
    }
    entries.insert(entries.end(), {variable.data(), nullptr});
    return entries;
}

}  // namespace

Job::Job(const Signals& signals)
    : signals_{signals},
      own_group_{getpgrp()},
      wants_terminal_{isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1} {
    const auto [guards_end, our_end] = make_pipe();
    life_line_ = our_end;
    guard_ = checked(fork(), "cannot start a process");
    if (guard_ == 0) guard(guards_end);
    close(guards_end);
    setpgid(guard_, guard_);  // Out of reach of a SIGKILL for our whole group.
}

Job::~Job() {
    if (command_ != 0 && !end_) terminate({});
    kill(guard_, SIGKILL);
    waitpid(guard_, nullptr, 0);
    close(life_line_);
}

void Job::guard(int life_line) const {
    prctl(PR_SET_NAME, "lock-guard");  // Out of reach of `killall redlock`.
    close(life_line_);
    if (const pid_t group = receive_number(life_line); group > 0) {
        while (receive_number(life_line) != 0) {
        }
        terminal_.pass(group, own_group_);
        kill(-group, SIGKILL);
    }
    _exit(0);
}

void Job::start(std::vector<std::string> command, std::string variable) {
    std::vector<char*> words;
    words.reserve(command.size() + 1);
    for (std::string& word : command) words.push_back(word.data());
    words.push_back(nullptr);
    std::vector<char*> environment = environment_with(variable);

    const auto [our_end, commands_end] = make_pipe();
    const pid_t parent = getpid();
    command_ = checked(fork(), "cannot start a process");
    if (command_ == 0) become(words.data(), environment.data(), parent, commands_end);
    close(commands_end);
    // This returns at the exec, so the group exists before any signal is forwarded to it.
    if (const int error = receive_number(our_end); error != 0) {
        tell("cannot run " + command.front() + ": " + std::generic_category().message(error));
    }
    close(our_end);
}

// The parent has threads, so nothing here may allocate or lock.
void Job::become(char** command, char** environment, pid_t parent, int errors) const {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // In case the guard is killed along with the parent.
    if (getppid() == parent && send_number(life_line_, getpid())) {
        if (wants_terminal_) terminal_.pass(own_group_, getpid());
        signals_.restore();
        execvpe(command[0], command, environment);
    }
    const int error = errno;
    send_number(errors, error);
    _exit(error == ENOENT ? status::not_found : status::cannot_execute);
}

std::optional<Job::End> Job::poll() {
    int wait_status = 0;
    if (!end_ && waitpid(command_, &wait_status, WNOHANG | WUNTRACED) == command_) {
        if (WIFSTOPPED(wait_status)) {
            follow_stop(WSTOPSIG(wait_status));
        } else {
            record_end(wait_status);
        }
    }
    return end_;
}

void Job::record_end(int wait_status) {
    const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    end_ = End{signal != 0 ? status::killed_by(signal) : WEXITSTATUS(wait_status), signal,
               signal == SIGINT && last_forwarded_ != SIGINT && terminal_.is_with(command_)};
    terminal_.pass(command_, own_group_);
}

void Job::follow_stop(int signal) {
    const bool needs_terminal = signal == SIGTTIN || signal == SIGTTOU;
    const bool had_terminal = terminal_.is_with(command_);
    const bool asked = std::exchange(suspending_, false);
    wants_terminal_ = wants_terminal_ || needs_terminal;
    if (needs_terminal && (had_terminal || terminal_.is_with(own_group_))) {
        forward(SIGCONT);
    } else if (needs_terminal) {
        Signals::submit_to(signal, 0);
        if (!Signals::is_pending(SIGCONT)) {
            // We were not stopped, so no shell is left to bring this job to the foreground.
            tell("the command needs the terminal, but cannot have it in the background");
            kill(-command_, SIGKILL);
        }
    } else if (had_terminal || asked) {
        terminal_.pass(command_, own_group_);
        Signals::submit_to(SIGTSTP, asked ? getpid() : 0);
        kill(getpid(), SIGCONT);  // Without job control we were not stopped, and it must go on.
    }
    // Otherwise something like a debugger stopped the command alone, and the lock is kept for it.
}

void Job::forward(int signal) {
    last_forwarded_ = signal;
    if (signal == SIGTSTP) suspending_ = true;
    if (signal == SIGCONT && wants_terminal_) terminal_.pass(own_group_, command_);
    kill(-command_, signal);
}

void Job::terminate(std::chrono::milliseconds grace) {
    kill(-command_, SIGTERM);
    kill(-command_, SIGCONT);
    const auto deadline = std::chrono::steady_clock::now() + grace;
    int wait_status = 0;
    // No signal announces that a group has emptied.
    while (kill(-command_, 0) == 0 && std::chrono::steady_clock::now() < deadline) {
        if (!end_ && waitpid(command_, &wait_status, WNOHANG) == command_) {
            record_end(wait_status);
        } else {
            std::this_thread::sleep_for(std::chrono::milliseconds{10});
        }
    }
    kill(-command_, SIGKILL);
    if (!end_) {
        kill(command_, SIGKILL);  // It may have left its group.
        waitpid(command_, &wait_status, 0);
        record_end(wait_status);
    }
}

}  // namespace redlock::cli
