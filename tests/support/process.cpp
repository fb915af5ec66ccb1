#include "support/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <future>
#include <stdexcept>
#include <thread>

namespace redlock::test {
namespace {

using Clock = std::chrono::steady_clock;

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    for (const auto& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
    auto entries = changes;
    for (char** inherited = environ; *inherited != nullptr; ++inherited) {
        const std::string entry = *inherited;
        const auto name = entry.substr(0, entry.find('=') + 1);
        const auto replaces = [&](const std::string& change) { return change.rfind(name, 0) == 0; };
        if (std::none_of(changes.begin(), changes.end(), replaces)) entries.push_back(entry);
    }
    return entries;
}

/// Blocks until the child is in one of the states, and leaves it unreaped.
void await_state(int pid, int states) {
    siginfo_t info{};
    while (::waitid(P_PID, static_cast<id_t>(pid), &info, states | WNOWAIT) < 0 && errno == EINTR) {
    }
}

// The kernel sends the parent-death signal when the forking *thread* ends. So a child of any
// thread but the main one is forked by a thread that lives as long as the child.
int on_lasting_thread(const std::function<int()>& spawn) {
    if (::gettid() == ::getpid()) return spawn();
    std::promise<int> promise;
    auto spawned = promise.get_future();
    std::thread{[&spawn, result = std::move(promise)]() mutable {
        const int pid = spawn();
        result.set_value(pid);
        if (pid > 0) await_state(pid, WEXITED);
    }}.detach();
    return spawned.get();
}

}  // namespace

Process::Process(const std::vector<std::string>& arguments, const ProcessOptions& options)
    : owner_{::getpid()} {
    // The input is a socket so that writing to a dead child raises no SIGPIPE.
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
    input_ = Descriptor{ends[0]};
    const Descriptor child_input{ends[1]};
    checked(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
    output_ = Descriptor{ends[0]};
    Descriptor child_output{ends[1]};
    const bool to_file = !options.output_file.empty();
    if (to_file) {
        const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
        child_output =
            Descriptor{checked(::open(options.output_file.c_str(), flags, 0600), "open")};
    }

    const auto environment = environment_with(options.environment);
    const auto argv = pointers_to(arguments);
    const auto envp = pointers_to(environment);
    const auto spawn = [&] {
        if (const int pid = ::fork(); pid != 0) return pid;
        ::prctl(PR_SET_PDEATHSIG, SIGKILL);
        ::dup2(child_input.get(), STDIN_FILENO);
        ::dup2(child_output.get(), STDOUT_FILENO);
        if (to_file || options.merge_errors) ::dup2(child_output.get(), STDERR_FILENO);
        if (::getppid() == owner_) ::execvpe(argv[0], argv.data(), envp.data());
        ::_exit(127);
    };
    pid_ = checked(on_lasting_thread(spawn), "fork");
}

Process::~Process() {
    if (owner_ == ::getpid()) kill();
}

void Process::signal(int number) {
    if (running()) ::kill(pid_, number);
}

void Process::freeze() {
    signal(SIGSTOP);
    if (running()) await_state(pid_, WSTOPPED | WEXITED);
}

void Process::thaw() { signal(SIGCONT); }

void Process::kill() {
    signal(SIGKILL);
    while (running()) await_state(pid_, WEXITED);
}

bool Process::running() {
    int status = 0;
    if (!status_ && ::waitpid(pid_, &status, WNOHANG) != 0) {
        status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return !status_;
}

int Process::wait(std::chrono::milliseconds timeout) {
    wait_for(
        "a process to end", [&] { return !running(); }, timeout);
    return status_.value();
}

void Process::write(const std::string& text) {
    checked(static_cast<int>(::send(input_.get(), text.data(), text.size(), MSG_NOSIGNAL)), "send");
}

void Process::close_input() { ::shutdown(input_.get(), SHUT_WR); }

bool Process::read_more(Clock::time_point deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd readable{output_.get(), POLLIN, 0};
    const int ready = ::poll(&readable, 1, std::max(static_cast<int>(left.count()), 0));
    if (ready <= 0) return ready < 0 && errno == EINTR;
    std::array<char, 4096> buffer{};
    const auto size = ::read(output_.get(), buffer.data(), buffer.size());
    output_ended_ = size <= 0;
    if (!output_ended_) unread_.append(buffer.data(), static_cast<std::size_t>(size));
    return !output_ended_;
}

std::optional<std::string> Process::read_line(std::chrono::milliseconds timeout) {
    const auto deadline = Clock::now() + timeout;
    while (unread_.find('\n') == std::string::npos) {
        if (!read_more(deadline)) return std::nullopt;
    }
    auto line = unread_.substr(0, unread_.find('\n'));
    unread_.erase(0, line.size() + 1);
    return line;
}

std::string Process::read_all(std::chrono::milliseconds timeout) {
    const auto deadline = Clock::now() + timeout;
    while (read_more(deadline)) {
    }
    if (!output_ended_) throw std::runtime_error{"a process's output did not end: " + unread_};
    return std::exchange(unread_, {});
}

Finished run(const std::vector<std::string>& arguments, const ProcessOptions& options) {
    Process process{arguments, options};
    process.close_input();
    auto output = process.read_all();
    return {process.wait(), std::move(output)};
}

}  // namespace redlock::test
