#include <algorithm>
#include <sstream>
#include <vector>

#include <redlock/redlock.hpp>

#include "baseline.hpp"
#include "workload.hpp"

namespace bench {
namespace {

double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>{Clock::now() - start}.count();
}

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values.at(values.size() / 2);
}

}  // namespace

Figures quorum(const Settings& settings) {
    std::vector<int> ports;
    std::vector<std::string> urls;
    std::istringstream list{text(settings, "ports")};
    for (std::string port; std::getline(list, port, ',');) {
        ports.push_back(std::stoi(port));
        urls.push_back(url_of(ports.back()));
    }
    redlock::ClientOptions options;
    options.restart_guard = {};  // The servers have only just started.
    const auto mutex = redlock::Client::quorum(urls, options).mutex("quorum");
    mutex.acquire().release();
    Connection healthy{ports.back()};
    wait_for_start();

    std::vector<double> round_trips;
    std::vector<double> acquires;
    double failures = 0;
    const auto end = Clock::now() + std::chrono::milliseconds{whole(settings, "run_ms")};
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
