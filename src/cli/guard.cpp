#include "guard.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string_view>
#include <system_error>
#include <thread>

#include "descendants.hpp"
#include "status.hpp"
#include "system.hpp"
#include "text.hpp"

namespace redlock::cli {
namespace {

using namespace std::chrono_literals;
using Report = Guard::Report;

/// The holder's one message: strings that each end with a NUL, and NULs after the last. Like a
/// report it has a fixed size, because macOS has no Unix socket that keeps messages apart and also
/// tells when its peer has gone.
using Variables = std::array<char, 4096>;

int checked(int result, const char* what) {
    if (result < 0) throw std::system_error{errno, std::generic_category(), what};
    return result;
}

std::optional<Report> receive(int socket, int flags) {
    Report report;
    const bool whole = recv(socket, &report, sizeof report, flags) == ssize_t{sizeof report};
    return whole ? std::optional{report} : std::nullopt;
}

/// Out of reach of `killall redlock` and `pkill -f redlock`.
void rename_process(char** arguments) {
    constexpr std::string_view name = "lock-guard";
    set_program_name(name.data());
    char* end = arguments[0];
    for (char** word = arguments; *word == end; ++word) end += std::strlen(end) + 1;
    std::fill(arguments[0], end, '\0');
    name.copy(arguments[0], static_cast<std::size_t>(end - arguments[0]) - 1);
}

/// The guard's own side. It has one thread, and never returns into the code that forked it.
class GuardProcess {
public:
    GuardProcess(const Launch& launch, pid_t holder, int socket)
        : launch_{launch}, holder_{holder}, socket_{socket} {}

    [[noreturn]] void run() noexcept {
        rename_process(launch_.own_arguments);
        adopt_orphans();
        Variables variables{};
        const ssize_t size = recv(socket_, variables.data(), variables.size(), MSG_WAITALL);
        if (size != ssize_t{sizeof variables}) _exit(0);

        const pid_t self = getpid();
        const int signals = open_signal_queue(launch_.signals.awaited());
        command_ = signals < 0 ? -1 : fork();
        if (command_ == 0) become_command(self, {variables.data(), variables.size()});
        command_ < 0 ? report({Report::Type::not_started, errno}) : watch(signals);
        _exit(0);
    }

private:
    void report(const Report& news) const {
        send(socket_, &news, sizeof news, MSG_NOSIGNAL);
        if (getppid() == holder_) kill(holder_, SIGCHLD);
    }

    // NOLINTBEGIN(concurrency-mt-unsafe): this process has one thread.
    void set_environment(const std::string& variables) const {
        std::istringstream entries{variables};
        for (std::string entry; std::getline(entries, entry, '\0') && !entry.empty();) {
            const std::size_t equals = entry.find('=');
            if (equals == std::string::npos) {
                unsetenv(entry.c_str());
            } else {
                setenv(entry.substr(0, equals).c_str(), &entry[equals + 1], 1);
            }
        }
        // systemd addresses its sockets to the process that it started.
        const char* const listener = std::getenv("LISTEN_PID");
        if (listener != nullptr && listener == std::to_string(holder_)) {
            setenv("LISTEN_PID", std::to_string(getpid()).c_str(), 1);
            unsetenv("LISTEN_PIDFDID");
        }
    }
    // NOLINTEND(concurrency-mt-unsafe)

    [[noreturn]] void become_command(pid_t guard, const std::string& variables) const {
        setpgid(0, 0);
        die_with_parent();  // In case the guard is killed along with the holder.
        if (getppid() != guard) _exit(status::cannot_execute);
        if (launch_.passes_terminal) launch_.terminal.pass(launch_.holders_group, getpid());
        // Only now, so that the group exists before any signal is passed on to it.
        report({Report::Type::started, getpid()});
        set_environment(variables);
        std::vector<std::string> command = launch_.command;
        std::vector<char*> words;
        words.reserve(command.size() + 1);
        for (std::string& word : command) words.push_back(word.data());
        words.push_back(nullptr);
        launch_.signals.restore();
        // The holder may have been frozen since it last looked at the lease.
        if (launch_.deadline.must_stop()) {
            launch_.deadline.begin_stop();
            _exit(status::lost);
        }
        execvp(words[0], words.data());
        const int error = errno;
        static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
        tell("cannot run " + command.front() + ": " + std::generic_category().message(error));
        _exit(error == ENOENT ? status::not_found : status::cannot_execute);
    }

    /// False once no child is left.
    bool reap() {
        int wait_status = 0;
        pid_t child = 0;
        while ((child = waitpid(-1, &wait_status, WNOHANG | WUNTRACED)) > 0) {
            if (child != command_) continue;
            // What a command leaves behind when it ends of its own accord may outlast the lock.
            if (WIFEXITED(wait_status) && !launch_.deadline.stop_has_begun()) has_deadline_ = false;
            report({Report::Type::changed, wait_status});
        }
        return child == 0;
    }

    [[nodiscard]] bool any_left() { return reap() || descendants_.any_unadopted(getpid()); }

    /// In milliseconds, or -1 for no limit.
    [[nodiscard]] int longest_sleep() const {
        auto limit = Descendants::tracking_interval();
        if (has_deadline_) limit = std::min(limit.value_or(1h), launch_.deadline.next_check());
        return limit ? static_cast<int>(limit->count()) : -1;
    }

    void keep_deadline() {
        Deadline& deadline = launch_.deadline;
        if (!has_deadline_ || !deadline.must_stop()) return;
        const bool is_first = deadline.begin_stop();
        if (deadline.must_kill()) {
            has_deadline_ = false;
            kill_all();
        } else if (is_first) {
            descendants_.ask_to_end(getpid(), Descendants::Asked::none);
        }
    }

    void watch(int signals) {
        descendants_.include_group(command_);
        std::array<pollfd, 2> sources{{{socket_, POLLIN, 0}, {signals, POLLIN, 0}}};
        do {
            poll_with_signals(sources.data(), sources.size(), longest_sleep(),
                              launch_.signals.awaited());
            descendants_.track(getpid());
            if (sources[0].revents != 0) return kill_all();
            while (const auto signal = take_signal(signals)) {
                if (signal->number == SIGCHLD || signal->number == SIGCONT) continue;
                report({Report::Type::signalled, signal->number, signal->sender});
            }
            reap();  // First, since a command that has ended needs no stopping.
            keep_deadline();
        } while (any_left());
    }

    void kill_all() {
        launch_.terminal.pass(command_, launch_.holders_group);
        kill(-command_, SIGKILL);
        // A process can slip through one search by forking, and one of another user through all.
        for (int search = 0; search < 100 && any_left(); ++search) {
            descendants_.kill_all(getpid());
            std::this_thread::sleep_for(10ms);
        }
    }

    const Launch& launch_;
    const pid_t holder_;
    const int socket_;
    pid_t command_ = 0;
    bool has_deadline_ = true;
    Descendants descendants_;
};

}  // namespace

Guard::Guard(const Launch& launch) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "cannot make a socket");
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
    socket_ = ends[0];
    const pid_t holder = getpid();
    pid_ = checked(fork(), "cannot start a process");
    if (pid_ == 0) {
        close(socket_);
        GuardProcess{launch, holder, ends[1]}.run();
    }
    close(ends[1]);
    setpgid(pid_, pid_);  // Out of reach of a SIGKILL for our whole group.
}

Guard::~Guard() {
    if (pid_ != 0) {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
    close(socket_);
}

pid_t Guard::start(const std::vector<std::string>& variables) const {
    Variables message{};
    joined(variables, {"\0", 1}).copy(message.data(), message.size());
    send(socket_, message.data(), message.size(), MSG_NOSIGNAL);
    // A signal that the guard got before there was a command may be reported first.
    while (const auto report = receive(socket_, MSG_WAITALL)) {
        if (report->type == Report::Type::started) return report->value;
        if (report->type == Report::Type::not_started) {
            throw std::system_error{report->value, std::generic_category(),
                                    "cannot start a process"};
        }
        if (report->type == Report::Type::changed && !WIFSTOPPED(report->value)) break;
    }
    return 0;
}

std::optional<Report> Guard::next_report() const { return receive(socket_, MSG_DONTWAIT); }

void Guard::reap() {
    for (pid_t child = 0; (child = waitpid(-1, nullptr, WNOHANG)) > 0;) {
        if (child == pid_) pid_ = 0;
    }
}

}  // namespace redlock::cli
