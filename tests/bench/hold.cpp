#include <algorithm>
#include <fstream>
#include <future>
#include <thread>
#include <vector>

#include <redlock/redlock.hpp>

#include "workload.hpp"

namespace bench {
namespace {

double process_status(const std::string& field) {
    std::ifstream status{"/proc/self/status"};
    for (std::string word; status >> word && word != field;) {
    }
    double value = 0;
    if (!(status >> value)) throw std::runtime_error{"/proc/self/status has no " + field};
    return value;
}

/// Acquires in batches: one at a time, 100,000 round trips would outlast the run.
std::vector<redlock::Lease> acquire_all(const redlock::Client& client, std::size_t count,
                                        const redlock::LockOptions& options) {
    std::vector<redlock::Lease> leases;
    leases.reserve(count);
    while (leases.size() < count) {
        std::vector<std::future<redlock::AcquireResult>> batch;
        for (auto i = leases.size(); i < count && batch.size() < 200; ++i) {
            std::promise<redlock::AcquireResult> done;
            batch.push_back(done.get_future());
            auto keep = [done = std::move(done)](redlock::AcquireResult result) mutable {
                done.set_value(std::move(result));
            };
            client.mutex("held:" + std::to_string(i), options)
                .async_acquire(std::chrono::seconds{10}, std::move(keep))
                .detach();
        }
        for (auto& result : batch) leases.push_back(result.get().get());
    }
    return leases;
}

}  // namespace

Figures hold(const Settings& settings) {
    const redlock::Client client{url_of(whole(settings, "port"))};
    client.ping();
    redlock::LockOptions options;
    options.lease = std::chrono::milliseconds{whole(settings, "lease_ms")};
    const double kib_before = process_status("VmRSS:");
    // Never destroyed: releasing them would take a round trip each, and the server is thrown away.
    static const auto* const leases = new std::vector<redlock::Lease>{
        acquire_all(client, static_cast<std::size_t>(whole(settings, "leases")), options)};

    wait_for_start();
    const double cpu_before = cpu_seconds();
    std::this_thread::sleep_for(std::chrono::milliseconds{whole(settings, "run_ms")});
    const double cpu = cpu_seconds() - cpu_before;
    const auto lost = std::count_if(leases->begin(), leases->end(),
                                    [](const redlock::Lease& lease) { return !lease.held(); });
    return {{"lost", static_cast<double>(lost)},
            {"threads", process_status("Threads:")},
            {"bytes", (process_status("VmHWM:") - kib_before) * 1024},
            {"cpu", cpu}};
}

}  // namespace bench
