// A watch holds nothing on Redis and flushes each line, so any thread may end it with `_exit`.
// An orderly end would have to wait for a write, which a reader that has stalled can hold up.

#include "watch.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <set>

#include "advice.hpp"
#include "report.hpp"
#include "signals.hpp"
#include "status.hpp"
#include "text.hpp"

namespace redlock::cli {
namespace {

/// The client's observer. It says when the last line printed may have become stale.
class ContactReport {
public:
    explicit ContactReport(std::size_t servers) : spare_{(servers - 1) / 2} {}

    void operator()(const Event& event) {
        // A warning without a name is about a server's set-up, which `doctor` covers.
        if (event.type == EventType::warning && !event.name.empty()) {
            tell(in_command_terms(event.message));
        }
        const bool was_in_touch = in_touch();
        if (event.type == EventType::server_down) down_.insert(event.server);
        if (event.type == EventType::server_up) down_.erase(event.server);
        if (in_touch() == was_in_touch) return;
        tell(was_in_touch
                 ? "out of touch with Redis, and still trying: " + in_command_terms(event.message)
                 : "in touch with Redis again");
    }

private:
    [[nodiscard]] bool in_touch() const { return down_.size() <= spare_; }

    std::size_t spare_;  // How many servers a quorum can do without.
    std::set<std::string> down_;
};

void end_watch(int signal) {
    // A shell abandons its script at Ctrl-C only if its child died of the signal.
    if (signal == SIGINT) Signals::submit_to(SIGINT, getpid());
    _exit(status::ok);
}

void end_watch_at_signals() {
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
        struct sigaction action {};
        sigaction(signal, nullptr, &action);
        if (action.sa_handler == SIG_IGN) continue;  // As under nohup.
        action.sa_handler = end_watch;
        sigaction(signal, &action, nullptr);
    }
}

[[noreturn]] void end_for_output(int error) {
    if (error == EPIPE) _exit(status::ok);
    tell("cannot write to standard output");
    _exit(status::output_failed);
}

/// Returns once a pipe has lost its reader. The next write, which would show it, may be days away.
void await_hangup(const struct stat& output) {
    const bool has_reader = S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode);
    // macOS reports a hang-up only if it is asked for.
    pollfd end{has_reader ? STDOUT_FILENO : -1, POLLHUP, 0};
    while (poll(&end, 1, -1) <= 0) continue;
}

}  // namespace

int watch(const Arguments& arguments) {
    end_watch_at_signals();
    struct stat output {};
    if (fstat(STDOUT_FILENO, &output) != 0) end_for_output(errno);

    // `Client::watch` rides out every failure, so a plain look goes first and throws the reason.
    static_cast<void>(arguments.make_client().inspect(arguments.name));

    Arguments observed = arguments;
    observed.client.observer = ContactReport{arguments.urls.size()};
    const Watch watching =
        observed.make_client().watch(arguments.name, [json = arguments.json](const LockInfo& lock) {
            const std::string line = json ? to_json(lock) : to_line(lock);
            if (std::fputs(line.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
                end_for_output(errno);
            }
        });
    await_hangup(output);
    return status::ok;
}

}  // namespace redlock::cli
