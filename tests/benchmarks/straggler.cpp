#include <atomic>
#include <future>

#include "library.hpp"

namespace bench {

Figures straggler(const Settings& settings) {
    // Shared, because the observer may outlive this call.
    const auto reports = std::make_shared<std::atomic<int>>(0);
    redlock::ClientOptions options;
    options.observer = [reports,
                        slow = url_of(ports(settings).at(0))](const redlock::Event& event) {
        const bool complains = event.type == redlock::EventType::server_down ||
                               event.type == redlock::EventType::warning;
        if (complains && event.server == slow) ++*reports;
    };
    const auto client = connect_to(settings, options);
    const auto unrelated = short_lease(client);
    wait_for_start();

    const int reports_before = *reports;
    const auto start = Clock::now();
    const auto run = milliseconds(settings, "run_ms");
    std::vector<std::future<void>> threads(amount(settings, "threads"));
    for (std::size_t i = 0; i < threads.size(); ++i) {
        const auto mutex = client.mutex("own:" + std::to_string(i));
        threads[i] = std::async(std::launch::async, [mutex, end = start + run] {
            while (Clock::now() < end) acquire_through_outages(mutex).release();
        });
    }
    std::this_thread::sleep_until(start + run / 3);
    const double early_bytes = peak_bytes();
    for (auto& thread : threads) thread.get();
    return {{"early_bytes", early_bytes},
            {"bytes", peak_bytes()},
            {"reports", *reports - reports_before},
            {"lost", unrelated.held() ? 0 : 1}};
}

}  // namespace bench
