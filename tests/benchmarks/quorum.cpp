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

}  // namespace bench
