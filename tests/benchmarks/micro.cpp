#include <iostream>
#include <mutex>
#include <vector>

#include <benchmark/benchmark.h>
#include <redlock/redlock.hpp>

#include "baseline.hpp"

// What one thread pays for one call. The server's loopback port is the first argument.

namespace {

int port = 0;

redlock::Client connect() {
    redlock::Client client{"127.0.0.1:" + std::to_string(port)};
    client.ping();
    return client;
}

void baseline_cycle(benchmark::State& state) {
    bench::BaselineLock lock{port, "baseline"};
    while (state.KeepRunning()) {
        lock.try_lock_until(bench::Clock::time_point::max());
        lock.unlock();
    }
}

void pooled_cycle(benchmark::State& state) {
    std::vector<std::string> names(1000);
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = "pooled:" + std::to_string(i);
    const auto pool = connect().pool();
    if (pool.warm(names) == 0) state.SkipWithError("the pool took no names");
    for (std::size_t i = 0; state.KeepRunning(); ++i) {
        auto mutex = pool.mutex(names[i % names.size()]);
        const std::lock_guard guard{mutex};
    }
}

void first_acquire(benchmark::State& state) {
    auto mutex = connect().recursive_mutex("first");
    mutex.lock();  // This one waits out the new server's grace.
    mutex.unlock();
    while (state.KeepRunning()) {
        const auto start = bench::Clock::now();
        const std::lock_guard guard{mutex};
        state.SetIterationTime(std::chrono::duration<double>{bench::Clock::now() - start}.count());
    }
}

void reentry(benchmark::State& state) {
    auto mutex = connect().recursive_mutex("again");
    const std::lock_guard outer{mutex};
    while (state.KeepRunning()) {
        const std::lock_guard inner{mutex};
    }
}

BENCHMARK(baseline_cycle)->UseRealTime();
BENCHMARK(pooled_cycle)->UseRealTime();
BENCHMARK(first_acquire)->UseManualTime();
BENCHMARK(reentry)->UseRealTime();

}  // namespace

int main(int argc, char** argv) try {
    benchmark::Initialize(&argc, argv);
    if (argc != 2) {
        std::cerr << "usage: redlock_micro PORT [--benchmark_filter=REGEX ...]\n";
        return 2;
    }
    port = std::stoi(argv[1]);
    benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& error) {
    std::cerr << "redlock_micro: " << error.what() << '\n';
    return 1;
}
