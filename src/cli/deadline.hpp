#pragma once

#include <chrono>

#include <redlock/lease.hpp>

namespace redlock::cli {

/// When a command must be asked to end, and when it must be killed, so that it is dead before its
/// lease ends. The state is in memory that a forked child shares: the holder and the guard both go
/// by it, and neither waits for the other. Until the first `follow`, both times have passed.
class Deadline {
public:
    using Duration = std::chrono::nanoseconds;

    Deadline(Duration lease, Duration kill_after);
    Deadline(const Deadline&) = delete;
    Deadline& operator=(const Deadline&) = delete;
    ~Deadline();

    /// Takes in the renewals so far. After a loss, the last known end stands. For the holder.
    void follow(const LeaseView& lease);

    /// Whether it is time for SIGTERM, or anyone has begun to stop the command.
    [[nodiscard]] bool must_stop() const;
    [[nodiscard]] bool must_kill() const;
    /// How long a process may sleep before it asks again, or calls `follow`.
    [[nodiscard]] std::chrono::milliseconds next_check() const;

    /// True for the first caller in either process, which is the one to send SIGTERM.
    bool begin_stop();
    [[nodiscard]] bool stop_has_begun() const;

private:
    struct Shared;

    [[nodiscard]] Duration time_to_kill() const;

    Duration margin_;  // From SIGKILL to the end of the lease.
    Duration notice_;  // From SIGTERM to SIGKILL.
    Shared* shared_;
};

}  // namespace redlock::cli
