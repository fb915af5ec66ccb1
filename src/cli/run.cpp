#include "run.hpp"

#include <unistd.h>

#include <future>
#include <utility>

#include <redlock/error.hpp>

#include "job.hpp"
#include "report.hpp"
#include "signals.hpp"
#include "status.hpp"
#include "text.hpp"

namespace redlock::cli {
namespace {

using namespace std::chrono_literals;

/// One `redlock run`, from asking for the lock to releasing it.
class Run {
public:
    Run(const Arguments& arguments, const Signals& signals)
        : name_{arguments.name},
          options_{arguments.run},
          signals_{signals},
          job_{signals},
          client_{arguments.make_client()} {}

    Job::End to_the_end() {
        if (const int signal = acquire()) return {status::killed_by(signal), signal};
        if (lease_.token() == 0) return give_up();
        return supervise();
    }

private:
    [[nodiscard]] Acquirable lock() const {
        if (options_.shared) return client_.shared_mutex(name_, options_.lock).readers();
        if (options_.permits) return client_.semaphore(name_, *options_.permits, options_.lock);
        if (options_.period) {
            const OnCrash on_crash = options_.retry_crashed ? OnCrash::retry : OnCrash::skip;
            return client_.once_per_period(name_, *options_.period, on_crash, options_.lock);
        }
        return client_.mutex(name_, options_.lock);
    }

    /// Fills `lease_` unless the lock stays busy. Returns the signal that ended the wait, or 0.
    int acquire() {
        std::promise<AcquireResult> promise;
        std::future<AcquireResult> outcome = promise.get_future();
        const PendingAcquire pending = lock().async_acquire(
            options_.wait, [promise = std::move(promise)](AcquireResult result) mutable {
                promise.set_value(std::move(result));
                Signals::wake();
            });
        const auto settled = [&] { return outcome.wait_for(0s) == std::future_status::ready; };

        bool announce = isatty(STDERR_FILENO) == 1 && options_.wait > 0ms;
        while (!settled()) {
            const int signal = announce ? signals_.wait_for(250ms) : signals_.wait();
            if (signal == SIGTSTP) {
                Signals::submit_to(SIGTSTP, getpid());
            } else if (signal != SIGCHLD && signal != SIGCONT && signal != SIGWINCH) {
                pending.cancel();
                outcome.wait();  // So that a grant which beat the cancel is released before exit.
                return signal;
            } else if (announce && !settled()) {
                const std::string reason = why_busy();
                if (reason.empty() || settled()) continue;
                tell("waiting for " + name_ + ", which is " + reason);
                announce = false;
            }
        }
        lease_ = outcome.get().get();
        return 0;
    }

    [[nodiscard]] std::string why_busy() const {
        try {
            return obstacle(client_.inspect(name_));
        } catch (const Error&) {
            return {};  // It is only a courtesy; the acquire reports what is wrong.
        }
    }

    [[nodiscard]] Job::End give_up() const {
        if (options_.busy_status != status::ok) {
            const std::string reason = why_busy();
            tell(name_ + " is busy" + (reason.empty() ? "" : ": " + reason));
        }
        return {options_.busy_status};
    }

    Job::End supervise() {
        lease_.on_lost(&Signals::wake);
        lease_.check();
        job_.start(options_.command, "REDLOCK_TOKEN=" + std::to_string(lease_.token()));
        // The lease is checked before each signal is passed on, so a command that was suspended
        // past its lease is not simply continued.
        for (int signal = SIGCHLD; lease_.held(); signal = signals_.wait()) {
            if (signal != SIGCHLD) job_.forward(signal);
            if (const auto end = job_.poll()) return finish(*end);
        }
        tell("lost the lock " + name_ + "; stopping the command");
        job_.terminate(options_.kill_after);
        return {status::lost};
    }

    Job::End finish(Job::End end) {
        // A killed script had no chance to wait for its children, which must not outlast the lock.
        if (end.signal != 0) job_.terminate(options_.kill_after);
        const ReleaseStatus release = lease_.release();
        if (release == ReleaseStatus::lost) {
            tell("lost the lock " + name_ + " before the command ended with status " +
                 std::to_string(end.status));
            return {status::lost};
        }
        if (release == ReleaseStatus::unknown) {
            tell("Redis did not confirm the release of " + name_ + "; it will expire by itself");
        }
        return end;
    }

    const std::string& name_;
    const RunOptions& options_;
    const Signals& signals_;
    Job job_;
    Client client_;
    Lease lease_;
};

}  // namespace

int run(const Arguments& arguments) {
    const Signals signals;
    const Job::End end = Run{arguments, signals}.to_the_end();
    // A shell abandons its script at Ctrl-C only if it got the signal and its child died of it.
    if (end.signal == SIGINT) Signals::submit_to(SIGINT, end.typed ? 0 : getpid());
    return end.status;
}

}  // namespace redlock::cli
