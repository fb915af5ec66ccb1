#include "checker.hpp"

#include <algorithm>
#include <set>

namespace redlock::faults {
namespace {

using std::to_string;

// For about a minute of samples, a client still makes things on first use: buffers, its helper
// threads, links to more nodes. A run whose first third is shorter needs room for those.
constexpr std::ptrdiff_t warm_up_samples = 240;
constexpr History::Usage room_when_cold{1'024, 2, 16};
constexpr History::Usage room_when_warm{64, 0, 2};

std::string describe(const History::Lease& lease) {
    return "worker " + to_string(lease.worker) + " (token " + to_string(lease.token) + ", " +
           to_string(lease.from) + " to " + to_string(lease.until) + ")";
}

// A holder whose key was forgotten may go on until its lease ends, and no longer.
bool after_forgetting(const History& history, Time from, Time until, Time lease) {
    return std::any_of(history.faults.begin(), history.faults.end(), [&](const auto& fault) {
        return fault.forgets && fault.from <= from && until <= fault.until + lease;
    });
}

void check_leases(const History& history, Time length, Verdict& verdict) {
    std::map<std::string, std::vector<const History::Lease*>> running;
    std::map<std::string, const History::Lease*> highest;
    for (const auto& lease : history.leases) {
        // Its worker was held up before it could look, so its place in the order is unknown.
        if (lease.until <= lease.from) continue;

        auto& others = running[lease.name];
        const auto ended = [&](const auto* other) { return other->until <= lease.from; };
        others.erase(std::remove_if(others.begin(), others.end(), ended), others.end());
        for (const auto* other : others) {
            const Time until = std::min(lease.until, other->until);
            if (after_forgetting(history, lease.from, until, length)) {
                ++verdict.allowed_overlaps;
            } else {
                verdict.violations.push_back("overlap on " + lease.name + ": " + describe(*other) +
                                             " and " + describe(lease));
            }
        }
        others.push_back(&lease);

        // A forgotten holder may still hand its lease on locally, with the tokens of its grant.
        auto& top = highest[lease.name];
        if (top == nullptr || lease.token > top->token) {
            top = &lease;
        } else if (!after_forgetting(history, lease.from, lease.from, length)) {
            verdict.violations.push_back("token did not rise on " + lease.name + ": " +
                                         describe(*top) + " then " + describe(lease));
        }
    }
}

// Each increment that took effect wrote a value of its own, no higher than the final one.
std::size_t count_lost_updates(const History& history) {
    std::set<std::pair<std::string, std::int64_t>> kept;
    for (const auto& write : history.writes) {
        const auto final_value = history.final_values.find(write.name);
        if (final_value != history.final_values.end() && write.value <= final_value->second) {
            kept.emplace(write.name, write.value);
        }
    }
    return history.writes.size() - kept.size();
}

void check_progress(const History& history, int workers, Verdict& verdict) {
    Time calm = 0;
    for (const auto& fault : history.faults) calm = std::max(calm, fault.until);
    std::set<int> writers;
    for (const auto& write : history.writes) {
        if (write.time > calm) writers.insert(write.worker);
    }
    for (int worker = 0; worker < workers; ++worker) {
        if (writers.count(worker) == 0) {
            verdict.violations.push_back("no progress after the faults: worker " +
                                         to_string(worker));
        }
    }
}

// Faults make usage swing. A leak lifts the floor of the last third above the peak of the first.
void check_growth(const History& history, long History::Usage::*resource, const std::string& name,
                  Verdict& verdict) {
    const auto less = [&](const auto& a, const auto& b) { return a.*resource < b.*resource; };
    for (const auto& [worker, samples] : history.usage) {
        const auto third = static_cast<std::ptrdiff_t>(samples.size() / 3);
        if (third == 0) continue;
        const long peak =
            (*std::max_element(samples.begin(), samples.begin() + third, less)).*resource;
        const long floor =
            (*std::min_element(samples.end() - third, samples.end(), less)).*resource;
        const auto& room = third < warm_up_samples ? room_when_cold : room_when_warm;
        if (floor > peak + room.*resource) {
            verdict.violations.push_back("growth of " + name + ": worker " + to_string(worker) +
                                         " went from " + to_string(peak) + " to " +
                                         to_string(floor));
        }
    }
}

}  // namespace

Verdict check(const History& history, int workers, Time lease) {
    Verdict verdict;
    verdict.lost_updates = count_lost_updates(history);
    check_leases(history, lease, verdict);
    check_progress(history, workers, verdict);
    check_growth(history, &History::Usage::heap_kib, "heap KiB", verdict);
    check_growth(history, &History::Usage::threads, "threads", verdict);
    check_growth(history, &History::Usage::descriptors, "descriptors", verdict);
    for (const auto& key : history.leftovers) verdict.violations.push_back("key left: " + key);
    for (const auto& line : history.stray_lines) {
        verdict.violations.push_back("unexpected: " + line);
    }
    return verdict;
}

}  // namespace redlock::faults
