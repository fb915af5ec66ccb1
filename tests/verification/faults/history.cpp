#include "history.hpp"

#include <sstream>
#include <tuple>

namespace redlock::faults {

History parse_history(const std::string& text) {
    History history;
    std::map<std::tuple<Time, int, std::string>, History::Lease> leases;
    std::istringstream lines{text};
    for (std::string line; std::getline(lines, line);) {
        std::istringstream words{line};
        std::string type;
        words >> type;

        if (History::Lease lease; type == "lease" && words >> lease.worker >> lease.name >>
                                                         lease.token >> lease.from >> lease.until) {
            leases[{lease.from, lease.worker, lease.name}] = lease;
            continue;
        }
        if (History::Write write;
            type == "write" && words >> write.worker >> write.name >> write.value >> write.time) {
            history.writes.push_back(write);
            continue;
        }

        History::Fault fault;
        History::Usage usage;
        std::string word;
        int worker = 0;
        std::int64_t value = 0;
        if (type == "fault" && words >> fault.name >> fault.from >> fault.until >> word) {
            fault.forgets = word == "forgets";
            history.faults.push_back(fault);
        } else if (type == "usage" &&
                   words >> worker >> usage.heap_kib >> usage.threads >> usage.descriptors) {
            history.usage[worker].push_back(usage);
        } else if (type == "refused") {
            ++history.refusals;
        } else if (type == "final" && words >> word >> value) {
            history.final_values[word] = value;
        } else if (type == "left" && words >> word) {
            history.leftovers.push_back(word);
        } else {
            history.stray_lines.push_back(line);
        }
    }
    for (const auto& entry : leases) history.leases.push_back(entry.second);
    return history;
}

}  // namespace redlock::faults
