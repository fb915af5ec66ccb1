#include <algorithm>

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

}  // namespace bench
