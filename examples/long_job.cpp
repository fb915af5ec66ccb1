// Work for longer than the lease, and stop when the lock is lost.

#include <chrono>
#include <future>
#include <iostream>
#include <thread>

#include "example.hpp"

using namespace std::chrono_literals;

int main() try {
    redlock::LockOptions options;
    options.lease = 2s;  // The watchdog renews it for as long as this process lives.
    const auto lease = example::connect().mutex("reindex", options).acquire();
    std::cout << "reindexing under a lease of 2 s\n";

    auto operator_steps_in = std::async(std::launch::async, [] {
        std::this_thread::sleep_for(3s);
        return example::connect().force_release("reindex");
    });

    constexpr int pages = 200;
    int done = 0;
    // held() does no I/O. To interrupt a call that blocks, use lease.on_lost().
    for (; done < pages && lease.held(); ++done) std::this_thread::sleep_for(100ms);

    if (!operator_steps_in.get() || done == pages) return EXIT_FAILURE;
    std::cout << "after 3 s the lock was still held, and an operator removed it\n"
              << "the job noticed, and stopped at page " << done << " of " << pages << '\n';
} catch (const std::exception& error) {
    return example::report(error);
}
