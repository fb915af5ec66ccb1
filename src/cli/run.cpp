#include "run.hpp"

#include <unistd.h>

#include <future>
#include <memory>
#include <mutex>
#include <utility>

#include <redlock/error.hpp>

#include "advice.hpp"
#include "job.hpp"
#include "nesting.hpp"
#include "signals.hpp"
#include "status.hpp"
#include "text.hpp"
#include "waiter.hpp"

namespace redlock::cli {
namespace {

using namespace std::chrono_literals;

/// Keeps what the library's observer says of renewals and of a loss. A run has one lease, and so at
/// most one loss. Thread-safe.
class LossReport {
public:
    explicit LossReport(const std::string& name) : opening_{"the lock \"" + name + "\" was lost"} {}

    [[nodiscard]] Arguments observing(Arguments arguments) const {
        arguments.client.observer = [news = news_](const Event& event) {
            const std::lock_guard lock{news->mutex};
            if (event.type == EventType::lost) news->cut_off = !event.server.empty();
            if (event.type == EventType::lost) news->loss.set_value(event.message);
            if (event.type == EventType::renewed) news->renewal_failure.clear();
            if (event.type == EventType::renewal_failed) news->renewal_failure = event.message;
        };
        return arguments;
    }

    /// For a lease that has ended, whose event is on its way.
    [[nodiscard]] std::string of_loss() const {
        if (message_.wait_for(1s) != std::future_status::ready) return opening_;
        return in_command_terms(message_.get());
    }

    /// For a lease that has ended: whether another master is about to grant its lock.
    [[nodiscard]] bool was_cut_off() const {
        message_.wait_for(50ms);
        const std::lock_guard lock{news_->mutex};
        return news_->cut_off;
    }

    /// For a lease that is still held, but is given up because it is about to end.
    [[nodiscard]] std::string of_giving_up() const {
        const std::lock_guard lock{news_->mutex};
        const std::string& failure = news_->renewal_failure;
        return opening_ + ": Redis confirmed no renewal in time" +
               (failure.empty() ? "" : ". The last renewal failed: " + in_command_terms(failure));
    }

private:
    struct News {
        std::mutex mutex;
        std::promise<std::string> loss;
        std::string renewal_failure;
        bool cut_off = false;
    };

    std::string opening_;
    std::shared_ptr<News> news_ = std::make_shared<News>();
    std::shared_future<std::string> message_ = news_->loss.get_future();
};

/// One `redlock run`, from asking for the lock to releasing it.
class Run {
public:
    Run(const Arguments& arguments, const Signals& signals, char** own_arguments)
        : arguments_{arguments},
          name_{arguments.name},
          options_{arguments.run},
          job_{signals, options_, own_arguments},
          loss_{name_},
          client_{loss_.observing(arguments).make_client()},
          waiter_{arguments, client_, signals, job_} {}

    Job::End to_the_end() {
        const Acquirable wanted = lock();
        refuse_to_wait_for_outer_run(arguments_, client_);
        lease_ = waiter_.acquire(wanted);
        if (const int signal = waiter_.interruption()) return {status::killed_by(signal), signal};
        if (lease_.token() == 0) return give_up();
        return supervise();
    }

private:
    [[nodiscard]] OnCrash on_crash() const {
        return options_.retry_crashed ? OnCrash::retry : OnCrash::skip;
    }
    [[nodiscard]] OncePerPeriod once_per(std::chrono::milliseconds period) const {
        return client_.once_per_period(name_, period, on_crash(), options_.lock);
    }
    [[nodiscard]] OnceFor once_for(std::chrono::milliseconds memory) const {
        return client_.once_for(name_, memory, on_crash(), options_.lock);
    }

    [[nodiscard]] Acquirable permits(std::size_t count) const {
        return client_.semaphore(name_, count, options_.lock).weighted(options_.weight);
    }

    [[nodiscard]] Acquirable lock() const {
        if (options_.shared) return client_.shared_mutex(name_, options_.lock).readers();
        if (options_.permits) return permits(*options_.permits);
        if (options_.period) return once_per(*options_.period);
        if (options_.memory) return once_for(*options_.memory);
        return client_.mutex(name_, options_.lock);
    }

    /// With `undone`, a job is left to do.
    ReleaseStatus release(bool undone) {
        if (undone && options_.period) return once_per(*options_.period).abandon(lease_);
        if (undone && options_.memory) return once_for(*options_.memory).abandon(lease_);
        return lease_.release();
    }

    [[nodiscard]] Job::End give_up() const {
        if (options_.busy_status != status::ok) {
            const std::string reason = waiter_.why_busy();
            tell(name_ + " is busy" + (reason.empty() ? "" : ": " + reason));
        }
        return {options_.busy_status};
    }

    [[nodiscard]] std::vector<std::string> variables() const {
        std::string period = "REDLOCK_PERIOD";  // Unset, as it may be that of an outer run.
        if (options_.period) {
            const auto start = once_per(*options_.period).period_of(lease_);
            period += "=" + std::to_string(start.time_since_epoch() / 1s);
        }
        return {"REDLOCK_NAME=" + name_, "REDLOCK_TOKEN=" + std::to_string(lease_.token()), period};
    }

    Job::End supervise() {
        lease_.on_lost(&Signals::wake);
        try {
            if (job_.await_time_to_run(lease_.view())) job_.start(variables());
        } catch (...) {
            release(true);
            throw;
        }
        // The lease is checked before each signal is passed on, so a command that was suspended
        // past its lease is not simply continued.
        for (Signal signal; lease_.held(); signal = job_.wait()) {
            if (const auto end = job_.attend(signal)) return finish(*end);
            if (job_.is_out_of_time()) break;
        }
        return stop_after_loss();
    }

    Job::End stop_after_loss() {
        const bool undone = !job_.started() || options_.retry_crashed;
        std::string sequel =
            job_.started() ? ". Stopping the command" : ". The command was not run";
        if (options_.is_job() && !undone)
            sequel += ", whose run may count as done without --retry-crashed";
        // Another thread says so, because a full pipe must not keep the command running.
        const auto told = std::async(std::launch::async, [&, held = lease_.held()] {
            tell((held ? loss_.of_giving_up() : loss_.of_loss()) + sequel);
        });
        const bool urgent = !lease_.held() && loss_.was_cut_off();
        if (job_.started())
            job_.terminate(urgent ? std::min(options_.kill_after, 100ms) : options_.kill_after);
        release(undone);
        return {status::lost};
    }

    Job::End finish(Job::End end) {
        // A killed script had no chance to wait for its children, which must not outlast the lock.
        if (end.signal != 0) job_.terminate(options_.kill_after);
        const bool undone = options_.retry_failed && end.status != status::ok;
        const ReleaseStatus result = release(undone);
        if (result == ReleaseStatus::lost) {
            tell(loss_.of_loss() + ". The command ended with status " + std::to_string(end.status));
            return {status::lost};
        }
        if (result == ReleaseStatus::unknown) {
            const char* consequence = "";
            if (options_.retry_crashed) consequence = ", and the job may run again";
            if (undone && !options_.retry_crashed) consequence = ", and the job may count as done";
            tell("Redis did not confirm the release of " + name_ + "; it will expire by itself" +
                 consequence);
            if (options_.retry_crashed || undone) waiter_.await_release();
        }
        return end;
    }

    const Arguments& arguments_;
    const std::string& name_;
    const RunOptions& options_;
    Job job_;
    LossReport loss_;
    Client client_;
    Waiter waiter_;
    Lease lease_;
};

}  // namespace

int run(const Arguments& arguments, char** own_arguments) {
    const Signals signals;
    announce_to_inner_runs(arguments.run);
    const Job::End end = Run{arguments, signals, own_arguments}.to_the_end();
    // A shell abandons its script at Ctrl-C only if it got the signal and its child died of it.
    if (end.signal == SIGINT) Signals::submit_to(SIGINT, end.typed ? 0 : getpid());
    return end.status;
}

}  // namespace redlock::cli
