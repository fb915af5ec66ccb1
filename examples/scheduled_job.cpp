// Schedule jobs on three nodes: one runs once a period, and one fails and is taken over.

#include <atomic>
#include <chrono>
#include <future>
#include <iostream>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "example.hpp"

using namespace std::chrono_literals;

namespace {

template <class Node>
void on_three_nodes(const Node& node) {
    std::vector<std::future<void>> nodes;
    for (const int number : {1, 2, 3})
        nodes.push_back(std::async(std::launch::async, node, number));
    for (auto& running : nodes) running.get();
}

bool send_invoices_each_period() {
    std::mutex log_mutex;
    std::multiset<std::chrono::system_clock::time_point> runs;

    on_three_nodes([&](int number) {
        const auto invoices = example::connect().once_per_period("invoices", 250ms);
        const auto send = [&](const redlock::Lease& run) {
            const auto period = invoices.period_of(run);
            const std::lock_guard guard{log_mutex};
            runs.insert(period);
            std::cout << "node " << number << " sends the invoices for the period at +"
                      << (period - *runs.begin()) / 1ms << " ms\n";
        };
        // Each call waits for a period that nobody has run. A real node would loop for ever.
        for (int turn = 0; turn < 2; ++turn) invoices.run(redlock::Timeout::forever, send);
    });

    const std::set periods(runs.begin(), runs.end());
    std::cout << runs.size() << " runs in " << periods.size() << " different periods\n";
    return runs.size() == periods.size();
}

bool send_one_report() {
    // A real job has the date in its name.
    const auto batch = std::chrono::system_clock::now().time_since_epoch() / 1ms;
    std::atomic<int> attempts{0};

    on_three_nodes([&](int number) {
        const auto report = example::connect().once_for("report:" + std::to_string(batch), 1min);
        const std::string node = "node " + std::to_string(number);
        const auto send = [&](const redlock::Lease&) {
            if (++attempts == 1) throw std::range_error{"the printer is jammed"};
            std::cout << node + " takes over and sends the report\n";
        };
        try {
            // It stands by for up to a minute, in case the run under way fails.
            if (report.run(1min, send) != redlock::JobOutcome::ran)
                std::cout << node + " has nothing to do\n";
        } catch (const std::range_error& error) {
            std::cout << node + " fails to send the report: " + error.what() + '\n';
        }
    });
    return attempts == 2;
}

}  // namespace

int main() try {
    return send_invoices_each_period() && send_one_report() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
    return example::report(error);
}
