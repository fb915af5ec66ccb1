#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

// A workload is one process of a run. It sets itself up, prints "ready", waits for a line or the
// end of its input, works, and prints its figures as one JSON object.

namespace bench {

using Clock = std::chrono::steady_clock;
using Settings = std::map<std::string, std::string>;
using Figures = std::map<std::string, double>;

/// These throw, naming the setting, if it is missing or no number.
const std::string& text(const Settings& settings, const std::string& name);
double number(const Settings& settings, const std::string& name);
inline int whole(const Settings& settings, const std::string& name) {
    return static_cast<int>(number(settings, name));
}
inline std::size_t amount(const Settings& settings, const std::string& name) {
    return static_cast<std::size_t>(number(settings, name));
}
inline std::chrono::milliseconds milliseconds(const Settings& settings, const std::string& name) {
    return std::chrono::milliseconds{whole(settings, name)};
}
/// The setting `ports`, a list with commas.
std::vector<int> ports(const Settings& settings);

inline double seconds(Clock::duration time) { return std::chrono::duration<double>{time}.count(); }
inline std::string url_of(int port) { return "127.0.0.1:" + std::to_string(port); }

/// Returns the line that was read.
std::string wait_for_start();
void poll_until(const std::function<bool()>& condition);

/// The CPU time of all this process's threads so far.
double cpu_seconds();
double resident_bytes();
double peak_bytes();
double thread_count();

/// Threads take and release locks in a loop.
Figures contend(const Settings& settings);
/// Gives 1 for each optional lock that `contend` was built with, and 0 for the others.
Figures optional_locks(const Settings& settings);
/// One client holds many leases while the watchdog renews them.
Figures hold(const Settings& settings);
/// Many clients hold a lease each, and count those that are lost by the start.
Figures herd(const Settings& settings);
/// One thread times a free lock beside many watches of a name that has many readers.
Figures watches(const Settings& settings);
/// One thread times the acquires of a `MultiMutex`.
Figures several(const Settings& settings);
/// One thread times acquires on a quorum, and bare round trips between them.
Figures quorum(const Settings& settings);
/// One client asks for a semaphore at a fixed rate, and counts the grants after a warm-up.
Figures flood(const Settings& settings);
/// One thread tries a semaphore that has a single permit left.
Figures last_permit(const Settings& settings);
/// As many threads as there are permits try a free semaphore at once.
Figures rush(const Settings& settings);
/// One client queues many waiters on a held name before it is ready, and ends their waits after
/// the start. The starting line may give the two times between which the servers were frozen.
Figures backlog(const Settings& settings);
/// Threads lock a name each on a quorum, whose first server the caller slows down.
Figures straggler(const Settings& settings);
/// One Asio thread keeps many orders in flight, each on a name of its own.
Figures event_loop(const Settings& settings);
/// One Asio thread times each kind of call, on a server that the caller has frozen by the start.
Figures frozen_loop(const Settings& settings);
/// Passes connections on to a server, with a delay each way, until it is killed.
Figures delay(const Settings& settings);

}  // namespace bench
