#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "support/process.hpp"
#include "support/server.hpp"
#include "workload.hpp"

namespace redlock::faults {

/// The worker processes, and the store that they update, which no fault touches. Not thread-safe.
class Crew {
public:
    Crew(std::vector<std::string> urls, std::string history_path, unsigned seed, Trial trial);

    test::Process& worker(int number) { return workers_.at(static_cast<size_t>(number)).value(); }
    /// Kills a worker and starts another under its number.
    void replace(int number);
    /// Stops a worker between its read and its write, until others have updated every counter.
    void overtake_a_holder();
    /// Gives every worker time for one more write, ends them, and records the store's values.
    void finish();
    /// A counter in the store. Thread-safe.
    long long value(const std::string& name) const;

private:
    void start(int number);
    std::optional<int> stopped_worker();

    std::vector<std::string> urls_;
    std::string history_path_;
    Recorder history_;
    unsigned next_seed_;
    Trial trial_;
    test::Server store_;
    std::array<std::optional<test::Process>, worker_count> workers_;
};

}  // namespace redlock::faults
