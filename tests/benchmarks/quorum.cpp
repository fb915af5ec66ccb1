#include <algorithm>
#include <vector>

#include "baseline.hpp"
#include "library.hpp"

namespace bench {
namespace {

double seconds_since(Clock::time_point start) { return seconds(Clock::now() - start); }

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values.at(values.size() / 2);
}

}  // namespace

Figures quorum(const Settings& settings) {
    const auto mutex = connect_to(settings).mutex("quorum");
    mutex.acquire().release();
    Connection healthy{ports(settings).back()};
    wait_for_start();

    std::vector<double> round_trips;
    std::vector<double> acquires;
    double failures = 0;
    const auto end = Clock::now() + milliseconds(settings, "run_ms");
    do {
        auto start = Clock::now();
        healthy.call({"PING"});
        round_trips.push_back(seconds_since(start));

        redlock::Lease lease;
        start = Clock::now();
        try {
            lease = mutex.try_acquire();
        } catch (const redlock::Error& error) {
            if (error.errc() != redlock::Errc::unavailable) throw;
        }
        acquires.push_back(seconds_since(start));
        if (!lease) ++failures;
    } while (Clock::now() < end);
    return {{"round_trip", median(round_trips)},
            {"acquire", median(acquires)},
            {"slowest", *std::max_element(acquires.begin(), acquires.end())},
            {"failures", failures}};
}

Figures several(const Settings& settings) {
    redlock::ClientOptions options;
    options.min_replicas = whole(settings, "min_replicas");
    std::vector<std::string> names;
    while (names.size() < amount(settings, "names")) names.push_back(std::to_string(names.size()));
    const auto lock = connect_to(settings, options).multi_mutex(names);
    lock.acquire().release();
    wait_for_start();

    std::vector<double> acquires;
    const auto end = Clock::now() + milliseconds(settings, "run_ms");
    for (auto start = Clock::now(); start < end; start = Clock::now()) {
        const redlock::Lease lease = lock.acquire();
        acquires.push_back(seconds_since(start));
    }
    return {{"acquire", median(acquires)}, {"turns", static_cast<double>(acquires.size())}};
}

}  // namespace bench
