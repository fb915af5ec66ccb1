#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <system_error>

#include <redlock/detail/export.hpp>

namespace redlock {

/// How a hold ended.
enum class ReleaseStatus {
    released,  ///< It was held to the end, and is now given up.
    lost,      ///< It had been lost before: the work it guarded may have overlapped another's.
    unknown,   ///< Redis did not confirm. The release is retried in the background.
};

/// Each `requested` is followed by one of `acquired`, `busy` and `failed`. Each `acquired` is
/// followed by at most one `lost`, then one `released`. Values are only ever appended.
enum class EventType {
    requested,       ///< A call asks for a lock. Re-entry is not reported.
    acquired,        ///< It got the lock after waiting for `elapsed`.
    busy,            ///< Its time ran out after `elapsed`.
    failed,          ///< It ended with `error` after `elapsed`. Cancelling counts.
    renewed,         ///< Redis confirmed a renewal or an extension, which took `elapsed`.
    renewal_failed,  ///< Too few servers answered one. The lease may still be held.
    lost,            ///< The lease was lost after being held for `elapsed`.
    released,        ///< The holder let go after `elapsed`, with the result `status`.
    not_holder,      ///< A thread unlocked a lock that it does not hold. Nothing was done.
    server_up,       ///< `server` answers, for the first time or again.
    server_down,     ///< `server` cannot be used, because of `error`.
    warning,         ///< `server` is set up in a risky way, or a check of it was denied.
    callback_threw,  ///< A callback threw; `message` has its text.
    still_waiting,   ///< Every 10 s of a wait, but for a job or an election; it has had `elapsed`.
};

/// Something that happened in a `Client`. Fields that do not apply are empty or zero.
struct Event {
    EventType type = EventType::warning;
    std::string name{};    ///< The lock's name; the first one of a `MultiMutex`.
    std::string group{};   ///< `LockOptions::group`.
    std::uint64_t id = 0;  ///< The same in all events of one request; unique in the process.
    std::uint64_t token = 0;
    std::chrono::nanoseconds elapsed{0};
    ReleaseStatus status = ReleaseStatus::released;
    std::error_code error{};
    std::string server{};  ///< `host:port` or a path; for up and down, as the URL has it.
    ///< With `lost`, it is set if the master was cut off, and another may soon grant the lock.
    std::string message{};                         ///< For people. Its wording may change.
    std::chrono::system_clock::time_point time{};  ///< When it happened, by this host's clock.
};

[[nodiscard]] REDLOCK_API std::string to_string(ReleaseStatus status);
[[nodiscard]] REDLOCK_API std::string to_string(EventType type);
/// One line for a log, without the time or a line end. Its wording may change.
[[nodiscard]] REDLOCK_API std::string to_string(const Event& event);

/// Runs on the client's callback thread, one event at a time and in order. Keep it short: while it
/// is 100,000 events behind, new requests and renewals go unreported. What it throws is dropped.
using Observer = std::function<void(const Event&)>;

}  // namespace redlock
