#include "waiter.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <utility>

#include <redlock/error.hpp>

#include "report.hpp"
#include "text.hpp"

namespace redlock::cli {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using Instant = std::chrono::steady_clock::time_point;

/// How long a job without `--wait` goes on asking through an outage.
constexpr milliseconds job_patience = 10s;
/// How often a waiter looks at the lock, if it has a reason to.
constexpr milliseconds look_interval = 250ms;

bool is_this_process(const HolderInfo& holder) { return holder.label == process_label(); }

Instant after(milliseconds wait) {
    return wait == milliseconds::max() ? Instant::max() : Instant::clock::now() + wait;
}

milliseconds time_until(Instant deadline) {
    if (deadline == Instant::max()) return milliseconds::max();
    return std::max(std::chrono::ceil<milliseconds>(deadline - Instant::clock::now()), 0ms);
}

}  // namespace

Waiter::Waiter(const Arguments& arguments, const Client& client, const Signals& signals, Job& job)
    : arguments_{arguments},
      options_{arguments.run},
      client_{client},
      signals_{signals},
      job_{job},
      announces_{isatty(STDERR_FILENO) == 1 && options_.wait > 0ms} {}

Lease Waiter::acquire(const Acquirable& lock) {
    return options_.is_job() ? acquire_run(lock)
                             : attempt(lock, after(options_.wait.value_or(0ms)));
}

// If every node gave up for a passing outage, the job would not run at all.
Lease Waiter::acquire_run(const Acquirable& lock) {
    const Instant outage_limit = after(options_.wait.value_or(job_patience));
    // To wait until a run is forgotten would be to repeat it, and only an endless wait does that.
    const milliseconds longest =
        options_.memory ? std::chrono::hours{24 * 365 * 99} : milliseconds::max();
    const Instant deadline = after(std::min(options_.wait.value_or(0ms), longest));
    for (; interruption_ == 0; pause(100ms)) {
        try {
            return attempt(lock, deadline);
        } catch (const Error& error) {
            if (error.errc() != Errc::unavailable || Clock::now() >= outage_limit) throw;
        }
    }
    return {};
}

Lease Waiter::attempt(const Acquirable& lock, Instant deadline) {
    std::promise<AcquireResult> promise;
    std::future<AcquireResult> outcome = promise.get_future();
    const PendingAcquire pending = lock.async_acquire(
        time_until(deadline), [promise = std::move(promise)](AcquireResult result) mutable {
            promise.set_value(std::move(result));
            Signals::wake();
        });
    const auto settled = [&] { return outcome.wait_for(0s) == std::future_status::ready; };

    Instant next_look = Clock::now() + look_interval;
    while (!settled() && interruption_ == 0) {
        await_signal(announces_ ? std::optional{next_look} : std::nullopt);
        if (!announces_ || Clock::now() < next_look || settled() || interruption_ != 0) continue;
        const std::string obstacle = why_busy();
        next_look = Clock::now() + look_interval;
        if (!obstacle.empty() && !settled()) {
            tell("waiting for " + arguments_.name + ", which is " + obstacle);
            announces_ = false;
        }
    }
    if (interruption_ == 0) return outcome.get().get();
    pending.cancel();
    static_cast<void>(outcome.get());  // A grant that has beaten the cancel is released unused.
    return {};
}

std::optional<LockInfo> Waiter::look() const {
    try {
        return client_.inspect(arguments_.name);
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::string Waiter::why_busy() const {
    if (options_.is_paused()) return "closed to this run by --permits 0";
    return obstacle(look().value_or(LockInfo{}));
}

void Waiter::await_release() {
    const Instant limit = after(job_patience);
    for (; interruption_ == 0 && Clock::now() < limit; pause(look_interval)) {
        const std::optional<LockInfo> lock = look();
        if (lock && std::none_of(lock->holders.begin(), lock->holders.end(), is_this_process))
            return;
    }
}

void Waiter::await_signal(std::optional<Instant> until) {
    const int signal = signals_.wait(until).number;
    if (signal == SIGCHLD) {
        job_.reap();
    } else if (signal == SIGTSTP) {
        Signals::submit_to(SIGTSTP, getpid());
    } else if (signal != SIGCONT && signal != SIGWINCH) {
        interruption_ = signal;
    }
}

void Waiter::pause(Clock::duration duration) {
    const Instant end = Clock::now() + duration;
    while (interruption_ == 0 && Clock::now() < end) await_signal(end);
}

}  // namespace redlock::cli
