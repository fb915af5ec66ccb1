#pragma once

#include <map>
#include <string>

// A workload is one process of a run. It sets itself up, prints "ready", waits for a line or the
// end of its input, works, and prints its figures as one JSON object.

namespace bench {

using Settings = std::map<std::string, std::string>;
using Figures = std::map<std::string, double>;

/// These throw, naming the setting, if it is missing or no number.
const std::string& text(const Settings& settings, const std::string& name);
double number(const Settings& settings, const std::string& name);
inline int whole(const Settings& settings, const std::string& name) {
    return static_cast<int>(number(settings, name));
}

inline std::string url_of(int port) { return "127.0.0.1:" + std::to_string(port); }

void wait_for_start();
/// The CPU time of all this process's threads so far.
double cpu_seconds();

/// Threads take and release locks in a loop.
Figures contend(const Settings& settings);
/// One client holds many leases while the watchdog renews them.
Figures hold(const Settings& settings);
/// One thread times acquires on a quorum, and bare round trips between them.
Figures quorum(const Settings& settings);
/// Passes connections on to a server, with a delay each way, until it is killed.
Figures delay(const Settings& settings);

}  // namespace bench
