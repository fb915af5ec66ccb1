// Schedule one job on three nodes, and have it run once a period.

#include <chrono>
#include <future>
#include <iostream>
#include <mutex>
#include <set>
#include <vector>

#include "example.hpp"

using namespace std::chrono_literals;

int main() try {
    std::mutex log_mutex;
    std::multiset<std::chrono::system_clock::time_point> runs;

    const auto node = [&](int number) {
        const auto invoices = example::connect().once_per_period("invoices", 250ms);
        for (int turn = 0; turn < 2; ++turn) {    // A real node would loop for ever.
            const auto run = invoices.acquire();  // Waits for a period that nobody has run.
            const auto period = invoices.period_of(run);

            const std::lock_guard guard{log_mutex};
            runs.insert(period);
            std::cout << "node " << number << " sends the invoices for the period at +"
                      << (period - *runs.begin()) / 1ms << " ms\n";
        }
    };

    std::vector<std::future<void>> nodes;
    for (const int number : {1, 2, 3})
        nodes.push_back(std::async(std::launch::async, node, number));
    for (auto& running : nodes) running.get();

    const std::set periods(runs.begin(), runs.end());
    std::cout << runs.size() << " runs in " << periods.size() << " different periods\n";
    return runs.size() == periods.size() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
    return example::report(error);
}
