// Hold a lock for a scope with std::lock_guard, or try for a lease.

#include <chrono>
#include <iostream>
#include <mutex>

#include "example.hpp"

using namespace std::chrono_literals;

int main() try {
    auto report = example::connect().mutex("report");
    auto same_report_elsewhere = example::connect().mutex("report");

    {
        const std::lock_guard guard{report};
        std::cout << "locked, with token " << report.lease().token() << '\n';

        if (auto lease = same_report_elsewhere.try_acquire_for(200ms)) return EXIT_FAILURE;
        std::cout << "another client waited 200 ms, and the lock stayed busy\n";
    }

    if (auto lease = same_report_elsewhere.try_acquire_for(10s)) {
        std::cout << "after the scope it got the lock, with token " << lease.token() << '\n';
        return EXIT_SUCCESS;
    }
    return EXIT_FAILURE;
} catch (const std::exception& error) {
    return example::report(error);
}
