// Make at most 5 calls to a vendor at a time, from any number of clients.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <iostream>
#include <thread>
#include <vector>

#include "example.hpp"

using namespace std::chrono_literals;

int main() try {
    constexpr int limit = 5;
    std::atomic<int> in_flight{0};

    // Returns how many calls the vendor had on its hands, counting this one.
    const auto call_vendor = [&] {
        const auto permit = example::connect().semaphore("vendor", limit).acquire();
        const int load = ++in_flight;
        std::this_thread::sleep_for(100ms);
        --in_flight;
        return load;
    };

    std::vector<std::future<int>> calls(20);
    for (auto& call : calls) call = std::async(std::launch::async, call_vendor);

    int peak = 0;
    for (auto& call : calls) peak = std::max(peak, call.get());
    std::cout << calls.size() << " clients called; the vendor saw at most " << peak << " at once\n";
    return peak <= limit ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
    return example::report(error);
}
