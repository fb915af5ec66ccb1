#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace redlock::faults {

/// Microseconds on the machine's monotonic clock, which all processes of a run share.
using Time = std::int64_t;

/// What happened in a run. On disk it is one record a line, as shown beside each type.
struct History {
    /// `lease WORKER NAME TOKEN FROM UNTIL`: the library called it valid for this span. A later
    /// record of the same lease replaces the earlier one.
    struct Lease {
        int worker = 0;
        std::string name{};
        std::uint64_t token = 0;
        Time from = 0;
        Time until = 0;
    };

    /// `write WORKER NAME VALUE TIME`: the store acknowledged an increment to this value.
    struct Write {
        int worker = 0;
        std::string name{};
        std::int64_t value = 0;
        Time time = 0;
    };

    /// `fault NAME FROM UNTIL keeps|forgets`: whether the deployment may lose locks by it.
    struct Fault {
        std::string name{};
        Time from = 0;
        Time until = 0;
        bool forgets = false;
    };

    /// `usage WORKER HEAP_KIB THREADS DESCRIPTORS`: a sample of a worker that is never killed.
    struct Usage {
        long heap_kib = 0;
        long threads = 0;
        long descriptors = 0;
    };

    std::vector<Lease> leases{};  ///< In the order of their starts.
    std::vector<Write> writes{};
    std::vector<Fault> faults{};
    std::map<int, std::vector<Usage>> usage{};
    /// `refused WORKER NAME TOKEN`: the store turned a stale token away.
    std::size_t refusals = 0;
    /// `final NAME VALUE`: what the store held at the end.
    std::map<std::string, std::int64_t> final_values{};
    /// `left KEY`: a key that outlived all workers.
    std::vector<std::string> leftovers{};
    /// Any other line, such as a worker's error message.
    std::vector<std::string> stray_lines{};
};

History parse_history(const std::string& text);

}  // namespace redlock::faults
