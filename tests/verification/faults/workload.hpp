#pragma once

// What the workers and the process that runs them agree on.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <random>
#include <sstream>
#include <string>

#include "history.hpp"
#include "support/descriptor.hpp"

namespace redlock::faults {

inline constexpr int worker_count = 4;
/// Workers below this number are never killed, so a leak has the whole run to show in them.
inline constexpr int long_lived_workers = 2;
inline constexpr std::array<const char*, 2> lock_names{"apples", "pears"};
/// Also the restart guard.
inline constexpr std::chrono::milliseconds lease_length{1'000};

/// What a run puts the locks through.
enum class Trial {
    fenced,    ///< Every fault, on short leases. The store checks tokens.
    unfenced,  ///< The same with a store that does not, which must lose updates.
    unpaused,  ///< Default options, no token checks, and workers that are never frozen or killed.
};
inline constexpr std::array<const char*, 3> trial_names{"fenced", "unfenced", "unpaused"};
inline std::string to_string(Trial trial) {
    return trial_names.at(static_cast<std::size_t>(trial));
}

/// Keys of the store. Setting the first stops the next worker that has read a value. The second
/// is the set of workers that have written.
inline constexpr const char* pause_key = "pause";
inline constexpr const char* writers_key = "writers";

/// Each worker connects from a loopback address of its own, by which a proxy can cut it off.
inline std::string source_address(int worker) { return "127.0.1." + std::to_string(worker + 1); }

inline Time to_time(std::chrono::steady_clock::time_point point) {
    return std::chrono::floor<std::chrono::microseconds>(point.time_since_epoch()).count();
}

inline Time now() { return to_time(std::chrono::steady_clock::now()); }

/// Appends to the history. Each line is one write, so any thread of any process may add one.
class Recorder {
public:
    explicit Recorder(const std::string& path)
        : file_{test::checked(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC), "open")} {}

    template <class... Words>
    void add(const Words&... words) const {
        std::ostringstream stream;
        ((stream << words << ' '), ...);
        std::string line = stream.str();
        line.back() = '\n';
        test::checked(static_cast<int>(write(file_.get(), line.data(), line.size())), "write");
    }

private:
    test::Descriptor file_;
};

/// Seeded choices. Not thread-safe.
class Dice {
public:
    Dice(unsigned seed, int stream) {
        std::seed_seq sequence{seed, static_cast<unsigned>(stream)};
        engine_.seed(sequence);
    }

    std::size_t below(std::size_t bound) { return engine_() % bound; }
    int between(int low, int high) { return std::uniform_int_distribution{low, high}(engine_); }
    std::chrono::milliseconds millis(int low, int high) {
        return std::chrono::milliseconds{between(low, high)};
    }
    std::string lock_name() { return lock_names.at(below(lock_names.size())); }
    std::mt19937& engine() { return engine_; }

private:
    std::mt19937 engine_{0};
};

}  // namespace redlock::faults
