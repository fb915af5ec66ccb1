#include "job.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "status.hpp"
#include "system.hpp"
#include "text.hpp"

namespace redlock::cli {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Getting one of these twice does no harm.
bool is_job_control(int signal) {
    return signal == SIGTSTP || signal == SIGCONT || signal == SIGWINCH;
}

std::vector<Process> present_descendants() {
    siginfo_t child{};
    const bool any = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
    return any ? Descendants{}.find(getpid()) : std::vector<Process>{};
}

}  // namespace

Job::Job(const Signals& signals, const RunOptions& options, char** own_arguments)
    : signals_{signals},
      own_group_{getpgrp()},
      wants_terminal_{isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1},
      descendants_{present_descendants()},
      deadline_{options.lock.lease, options.kill_after},
      guard_{Launch{options.command, own_arguments, signals, terminal_, deadline_, own_group_,
                    wants_terminal_}} {
    adopt_orphans();  // To take over if the guard is killed.
}

Job::~Job() {
    if (started() && !end_) terminate({});
}

bool Job::await_time_to_run(LeaseView lease) {
    lease_ = std::move(lease);
    for (; lease_.held(); std::this_thread::sleep_for(1ms)) {
        deadline_.follow(lease_);
        if (!deadline_.must_stop()) return true;
    }
    return false;
}

void Job::start(const std::vector<std::string>& variables) {
    command_ = guard_.start(variables);
    if (!started()) die_with_the_guard();
    descendants_.include_group(command_);
}

Signal Job::wait() const {
    const Clock::time_point until =
        Clock::now() +
        std::min(deadline_.next_check(), Descendants::tracking_interval().value_or(1h));
    return signals_.wait(std::min(until, relay_.next_due().value_or(until)));
}

std::optional<Job::End> Job::attend(Signal signal) {
    deadline_.follow(lease_);
    descendants_.track(root());
    if (signal.number != SIGCHLD) note(signal, Relay::Receiver::holder);
    const int stop = read_reports();
    for (const int due : relay_.take_due(Clock::now())) forward(due);
    if (stop != 0 && !end_) follow_stop(stop);
    if (deadline_.stop_has_begun()) return std::nullopt;
    // Whom `terminate` has yet to ask depends on how far a signal has reached.
    return end_ && end_->signal != 0 && relay_.next_due() ? std::nullopt : end_;
}

void Job::note(Signal signal, Relay::Receiver receiver) {
    const bool from_systemd = !is_job_control(signal.number) && is_our_systemd(signal.sender);
    if (relay_.note(signal, receiver, from_systemd, Clock::now())) {
        last_signal_ = signal.number;
        reached_all_ = true;
    }
}

int Job::read_reports() {
    guard_.reap();  // First, so that all the reports of a guard that has ended are read.
    int stop = 0;
    while (const auto report = guard_.next_report()) {
        if (report->type == Guard::Report::Type::signalled) {
            note({report->value, report->sender}, Relay::Receiver::guard);
        } else if (WIFSTOPPED(report->value)) {
            stop = WSTOPSIG(report->value);
        } else if (!end_) {
            record_end(report->value);
        }
    }
    if (guard_.pid() == 0 && !end_) die_with_the_guard();
    return stop;
}

// To the command, the guard is its parent. Killing that counts as a crash, with no release.
void Job::die_with_the_guard() {
    if (started()) {
        descendants_.track(getpid());
        terminal_.pass(command_, own_group_);
        kill(-command_, SIGKILL);
    }
    descendants_.kill_all(getpid());
    kill(getpid(), SIGKILL);
    _exit(status::killed_by(SIGKILL));  // PID 1 is immune to that.
}

void Job::record_end(int wait_status) {
    const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
    end_ = End{signal != 0 ? status::killed_by(signal) : WEXITSTATUS(wait_status), signal,
               signal == SIGINT && last_signal_ != SIGINT && terminal_.is_with(command_)};
    terminal_.pass(command_, own_group_);
}

pid_t Job::root() const { return guard_.pid() != 0 ? guard_.pid() : getpid(); }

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
        // Renewal is about to stop, and the terminal's signal has reached only one group.
        for (const Process& each : descendants_.find(root())) {
            if (each.group != command_ && kill(each.pid, SIGSTOP) == 0)
                stopped_.push_back(each.pid);
        }
        Signals::submit_to(SIGTSTP, asked ? getpid() : 0);
        kill(getpid(), SIGCONT);  // Without job control we were not stopped, and it must go on.
    }
    // Otherwise something like a debugger stopped the command alone, and the lock is kept for it.
}

void Job::forward(int signal) {
    if (!is_job_control(signal)) {
        last_signal_ = signal;
        reached_all_ = false;
    }
    if (signal == SIGTSTP) suspending_ = true;
    if (signal == SIGCONT && wants_terminal_) terminal_.pass(own_group_, command_);
    if (signal == SIGCONT) {
        for (const pid_t each : std::exchange(stopped_, {})) kill(each, SIGCONT);
    }
    kill(-command_, signal);
}

void Job::terminate(std::chrono::milliseconds grace) {
    // Those who got the SIGTERM that killed the command are cleaning up, and a second may abort
    // that.
    const bool group_asked = end_ && end_->signal == SIGTERM && last_signal_ == SIGTERM;
    using Asked = Descendants::Asked;
    const Asked asked = !group_asked ? Asked::none : reached_all_ ? Asked::all : Asked::group;
    deadline_.follow(lease_);
    if (deadline_.begin_stop() && !deadline_.must_kill()) descendants_.ask_to_end(root(), asked);
    kill(root(), SIGCONT);  // A guard that was stopped could not tell of the end.

    const auto all_gone = [this] {
        std::this_thread::sleep_for(std::min(deadline_.next_check(), 10ms));
        deadline_.follow(lease_);
        read_reports();
        descendants_.track(root());
        return guard_.pid() == 0 && !descendants_.any_unadopted(root());
    };
    for (const auto limit = Clock::now() + grace; Clock::now() < limit && !deadline_.must_kill();) {
        if (all_gone()) return;
    }
    // A process can slip through one search by forking, and one of another user through all.
    const auto limit = Clock::now() + 1s;
    do {
        kill(-command_, SIGKILL);
        if (!end_) kill(command_, SIGKILL);  // It may have left its group.
        descendants_.kill_all(root());
    } while (!all_gone() && (!end_ || Clock::now() < limit));
}

}  // namespace redlock::cli
