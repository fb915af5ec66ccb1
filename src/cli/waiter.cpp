#include "waiter.hpp"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <random>
#include <utility>

#include <redlock/error.hpp>

#include "report.hpp"
#include "text.hpp"

namespace redlock::cli {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;
using Instant = std::chrono::steady_clock::time_point;

/// How long a job without `--wait` goes on asking, while nobody is seen to have it.
constexpr milliseconds job_patience = 10s;
/// How often a waiter looks at the lock, if it has a reason to.
constexpr milliseconds look_interval = 250ms;

/// A start this close to the end of a period was meant for the next, by a clock that runs ahead.
milliseconds early_start(milliseconds period) { return std::min(period / 8, 2500ms); }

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

// If every node gave up for a passing reason, the job would not run at all.
Lease Waiter::acquire_run(const Acquirable& lock) {
    Instant outage_limit = after(options_.wait.value_or(job_patience));
    Instant deadline = after(options_.wait.value_or(0ms));
    std::optional<Instant> doubt_limit;
    std::optional<milliseconds> period_to_check = options_.period;
    bool after_outage = false;
    for (std::random_device chance; interruption_ == 0; pause(20ms + 1ms * (chance() % 100))) {
        try {
            if (period_to_check) {
                const Clock::duration delay = time_to_imminent_period(*period_to_check);
                period_to_check.reset();
                pause(delay);
                if (interruption_ != 0) break;
                if (deadline != Instant::max()) deadline += delay;
                if (outage_limit != Instant::max()) outage_limit += delay;
            }
            Lease run = attempt(lock, deadline);
            if (!doubt_limit) doubt_limit = after(job_patience);
            if (run.token() != 0 || interruption_ != 0 || Clock::now() >= *doubt_limit ||
                refusal_stands(after_outage)) {
                return run;
            }
        } catch (const Error& error) {
            if (error.errc() != Errc::unavailable || Clock::now() >= outage_limit) throw;
            after_outage = true;
        }
    }
    return {};
}

Waiter::Clock::duration Waiter::time_to_imminent_period(milliseconds period) const {
    try {
        const auto now = client_.inspect(arguments_.name).server_time.time_since_epoch();
        const auto left = period - now % period;
        // A little longer, in case the server's clock is the slower.
        return left <= early_start(period) ? left + left / 100 + 1ms : Clock::duration{};
    } catch (const Error& error) {
        if (error.errc() == Errc::unavailable) throw;
        return {};  // A user who may not inspect may still lock.
    }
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

    bool done = false;
    Instant next_look = Clock::now() + (options_.is_job() ? look_interval / 5 : look_interval);
    while (!settled() && !done && interruption_ == 0) {
        const bool looks = announces_ || (options_.is_job() && next_look < deadline);
        await_signal(looks ? std::optional{next_look} : std::nullopt);
        if (!looks || Clock::now() < next_look || settled() || interruption_ != 0) continue;
        const LockInfo seen = look().value_or(LockInfo{});
        next_look = Clock::now() + look_interval;
        done = is_done_until(seen, deadline);
        if (announces_ && !done && !obstacle_in(seen).empty() && !settled()) {
            tell("waiting for " + arguments_.name + ", which is " + obstacle_in(seen));
            announces_ = false;
        }
    }
    if (!done && interruption_ == 0) return outcome.get().get();
    pending.cancel();
    try {
        return outcome.get().get();  // A grant may have beaten the cancel.
    } catch (const Error&) {
        return {};
    }
}

bool Waiter::is_done_until(const LockInfo& lock, Instant deadline) const {
    if (!options_.is_job() || !lock.done_for || !lock.holders.empty()) return false;
    // To wait until a run is forgotten would be to repeat it.
    if (options_.memory && lock.kind == LockKind::once_for) return true;
    return *lock.done_for > time_until(deadline);
}

// Nodes that ask together can split a quorum's vote, so that all are refused. And after an outage
// the holder may be an earlier attempt of this process, whose release is under way.
bool Waiter::refusal_stands(bool after_outage) const {
    const std::optional<LockInfo> lock = look();
    if (!lock) return !after_outage;
    if (lock->holders.empty()) return lock->done_for.has_value();
    const HolderInfo& holder = lock->holders.front();
    const bool ours = after_outage && is_this_process(holder);
    return !ours && 2 * holder.servers > arguments_.urls.size();
}

std::optional<LockInfo> Waiter::look() const {
    try {
        return client_.inspect(arguments_.name);
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::string Waiter::obstacle_in(const LockInfo& lock) const {
    return options_.is_paused() ? "closed to this run by --permits 0" : obstacle(lock);
}

std::string Waiter::why_busy() const { return obstacle_in(look().value_or(LockInfo{})); }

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
