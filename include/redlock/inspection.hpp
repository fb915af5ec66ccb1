#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <redlock/detail/export.hpp>

// What `Client` reports to operators. It may be out of date on arrival, so never lock by it.
// Fields and values are only ever appended.

namespace redlock {

enum class LockKind {
    none,   ///< Nobody holds the name.
    mutex,  ///< Also a writer, a stripe, or one name of a `MultiMutex`.
    recursive_mutex,
    readers,
    semaphore,
    once_per_period,
    foreign,  ///< Another library's lock, or other data.
    once_for,
};

[[nodiscard]] REDLOCK_API std::string to_string(LockKind kind);

/// How this process appears among holders and waiters: `pid@host/tag`, such as
/// "4121@web-1/9c41e07b". The tag is random, since containers can share a pid and a host name. All
/// clients of a process have this label, and a forked child has its own. Thread-safe.
[[nodiscard]] REDLOCK_API std::string process_label();

struct HolderInfo {
    /// The holder's `process_label()`; empty for another library's lock.
    std::string label{};
    /// Since the grant, by the holder's clock against the server's. Unknown for other libraries.
    std::optional<std::chrono::milliseconds> age{};
    /// Until it expires unless renewed. Empty if it never does.
    std::optional<std::chrono::milliseconds> time_left{};
    /// How deep a recursive lock has been entered.
    std::uint64_t depth = 1;
    /// A `LockPool` has it, and may not be using it.
    bool pooled = false;
    /// On how many servers it was seen. On a quorum, fewer than a majority is no hold.
    std::size_t servers = 1;
    /// The holder's `LockOptions::note`.
    std::string note{};
    /// How many of a semaphore's permits it has.
    std::size_t weight = 1;
    /// Its fencing token, or 0 until the holder has published that: at once if it has a note or
    /// leads an election, and otherwise within a second, for up to 1,000 holds of a client.
    std::uint64_t token = 0;
    /// The holder's `ClientOptions::label`.
    std::string service{};
    /// Redis has granted it an election, or a mutex with a note, but it has not confirmed that it
    /// counts the grant. It may be waiting for `min_replicas`, say.
    bool unconfirmed = false;
};

/// One place in a lock's queue.
struct WaiterInfo {
    /// The waiter's `process_label()`.
    std::string label{};
    /// The waiter's `ClientOptions::label`.
    std::string service{};
    /// Since it took this place.
    std::chrono::milliseconds age{0};
};

struct REDLOCK_CONTAINER_ABI LockInfo {
    std::string name{};
    LockKind kind = LockKind::none;
    std::vector<HolderInfo> holders{};
    /// The label of each place in the queue, first to last. A client's callers that want the
    /// same lock share a place, and clients that poll have none.
    std::vector<std::string> waiters{};
    /// A semaphore's count; the largest, if its holders' differ.
    std::size_t permits = 0;
    /// For a job that has had its run, the rest of its period, or of the time it is remembered.
    std::optional<std::chrono::milliseconds> done_for{};
    /// The server's clock, by which periods count. On a quorum, a time that a majority has reached.
    std::chrono::system_clock::time_point server_time{};
    /// The places of `waiters`, with all that is known of each.
    std::vector<WaiterInfo> queue{};
    /// Only from a watch: Redis has been silent until a holder's lease may have ended, so who holds
    /// the name is unknown. It has no holders, and the `server_time` of the last look.
    bool out_of_touch = false;
};

/// Processes that wait for each other in a circle.
struct REDLOCK_CONTAINER_ABI Deadlock {
    /// One process, which holds a lock and waits for that of the next step.
    struct Step {
        HolderInfo holder{};
        std::string holds{};
        std::string waits_for{};
        std::chrono::milliseconds waited{0};
    };

    /// The first has the youngest hold. `force_release_holder(holds, holder.label)` of any one
    /// breaks the circle.
    std::vector<Step> steps{};
};

enum class Severity { ok, warning, error };

[[nodiscard]] REDLOCK_API std::string to_string(Severity severity);

/// The result of one check of `Client::diagnose()`.
struct REDLOCK_CONTAINER_ABI Finding {
    Severity severity = Severity::ok;
    /// "reach", "round trip", "rights", "commands", "eviction", "persistence", "replicas", "clock",
    /// "independence" or "failover".
    std::string check{};
    std::string server{};  ///< Empty if it concerns the whole deployment.
    std::string message{};
    std::string mend{};  ///< What to do about it; empty if all is well.
};

}  // namespace redlock
