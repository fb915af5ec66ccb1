#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "library.hpp"

namespace bench {

Figures hold(const Settings& settings) {
    const auto client = connect_to(settings);
    redlock::LockOptions options;
    options.lease = milliseconds(settings, "lease_ms");
    const double bytes_before = resident_bytes();
    const auto& leases = keep_leases(amount(settings, "leases"), [&](std::size_t i) {
        return client.mutex("held:" + std::to_string(i), options);
    });

    wait_for_start();
    const double cpu_before = cpu_seconds();
    std::this_thread::sleep_for(milliseconds(settings, "run_ms"));
    const double cpu = cpu_seconds() - cpu_before;
    const auto lost = std::count_if(leases.begin(), leases.end(),
                                    [](const redlock::Lease& lease) { return !lease.held(); });
    return {{"lost", static_cast<double>(lost)},
            {"threads", thread_count()},
            {"bytes", peak_bytes() - bytes_before},
            {"cpu", cpu}};
}

Figures herd(const Settings& settings) {
    auto& leases = *new std::vector<redlock::Lease>;  // Kept for ever, as in `keep_leases`.
    redlock::LockOptions options;
    options.lease = milliseconds(settings, "lease_ms");
    while (leases.size() < amount(settings, "clients")) {
        const redlock::Client client{text(settings, "url")};
        const std::string name = std::to_string(getpid()) + ':' + std::to_string(leases.size());
        leases.push_back(client.mutex(name, options).acquire());
    }
    wait_for_start();
    const auto lost = std::count_if(leases.begin(), leases.end(),
                                    [](const redlock::Lease& lease) { return !lease.held(); });
    return {{"lost", static_cast<double>(lost)}};
}

Figures watches(const Settings& settings) {
    const auto client = connect_to(settings);
    keep_leases(amount(settings, "readers"),
                [&](std::size_t) { return client.shared_mutex("roster").readers(); });
    const auto watcher = connect_to(settings);
    std::atomic<std::size_t> reports{0};
    std::vector<redlock::Watch> all;
    while (all.size() < amount(settings, "watches")) {
        all.push_back(watcher.watch("roster", [&](const redlock::LockInfo&) { ++reports; }));
    }
    poll_until([&] { return reports >= all.size(); });
    const auto mutex = connect_to(settings).mutex("unrelated");
    mutex.acquire().release();
    wait_for_start();

    Clock::duration longest{};
    const auto end = Clock::now() + milliseconds(settings, "run_ms");
    for (auto start = Clock::now(); start < end; start = Clock::now()) {
        mutex.acquire().release();
        longest = std::max(longest, Clock::now() - start);
        std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    return {{"longest", seconds(longest)}};
}

}  // namespace bench
