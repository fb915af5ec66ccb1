#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "arguments.hpp"
#include "job.hpp"
#include "signals.hpp"

namespace redlock::cli {

/// Gets the lock of one `redlock run`, while it attends to signals. For the main thread.
class Waiter {
public:
    Waiter(const Arguments& arguments, const Client& client, const Signals& signals, Job& job);

    /// The lease is empty if the lock stayed busy, or after an `interruption`.
    Lease acquire(const Acquirable& lock);
    /// The signal that ended the wait, or 0.
    [[nodiscard]] int interruption() const { return interruption_; }
    /// Who has the lock, or that the job is done. Empty if that cannot be told.
    [[nodiscard]] std::string why_busy() const;
    /// Gives the client time to repeat a release that decides whether a job runs again.
    void await_release();

private:
    using Clock = std::chrono::steady_clock;

    Lease acquire_run(const Acquirable& lock);
    Lease attempt(const Acquirable& lock, Clock::time_point deadline);
    /// Empty if Redis cannot be asked; the acquire reports what is wrong.
    [[nodiscard]] std::optional<LockInfo> look() const;
    void await_signal(std::optional<Clock::time_point> until);
    void pause(Clock::duration duration);

    const Arguments& arguments_;
    const RunOptions& options_;
    const Client client_;
    const Signals& signals_;
    Job& job_;
    int interruption_ = 0;
    bool announces_;
};

}  // namespace redlock::cli
