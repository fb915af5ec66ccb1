#include <iostream>
#include <mutex>
#include <vector>

#include <benchmark/benchmark.h>
#include <redlock/redlock.hpp>

#include "baseline.hpp"

// What one thread pays for one call. The server's loopback port is the first argument.

namespace {

void baseline_cycle(benchmark::State& state, int port) {
    bench::BaselineLock lock{port, "baseline"};
    while (state.KeepRunning()) {
        lock.try_lock_until(bench::Clock::time_point::max());
        lock.unlock();
    }
}

void pooled_cycle(benchmark::State& state, const redlock::Client& client) {
    std::vector<std::string> names(1000);
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = "pooled:" + std::to_string(i);
    const auto pool = client.pool();
    if (pool.warm(names) == 0) state.SkipWithError("the pool took no names");
    for (std::size_t i = 0; state.KeepRunning(); ++i) {
        auto mutex = pool.mutex(names[i % names.size()]);
        const std::lock_guard guard{mutex};
    }
}

void first_acquire(benchmark::State& state, const redlock::Client& client) {
    auto mutex = client.recursive_mutex("first");
    while (state.KeepRunning()) {
        const auto start = bench::Clock::now();
        const std::lock_guard guard{mutex};
        state.SetIterationTime(std::chrono::duration<double>{bench::Clock::now() - start}.count());
    }
}

void reentry(benchmark::State& state, const redlock::Client& client) {
    auto mutex = client.recursive_mutex("again");
    const std::lock_guard outer{mutex};
    while (state.KeepRunning()) {
        const std::lock_guard inner{mutex};
    }
}

}  // namespace

int main(int argc, char** argv) try {
    benchmark::Initialize(&argc, argv);
    if (argc != 2) {
        std::cerr << "usage: redlock_micro PORT [--benchmark_filter=REGEX ...]\n";
        return 2;
    }
    const redlock::Client client{std::string{"127.0.0.1:"} + argv[1]};
    client.ping();
    benchmark::RegisterBenchmark("baseline_cycle", baseline_cycle, std::stoi(argv[1]))
        ->UseRealTime();
    benchmark::RegisterBenchmark("pooled_cycle", pooled_cycle, client)->UseRealTime();
    benchmark::RegisterBenchmark("first_acquire", first_acquire, client)->UseManualTime();
    benchmark::RegisterBenchmark("reentry", reentry, client)->UseRealTime();
    benchmark::RunSpecifiedBenchmarks();
    benchmark::ClearRegisteredBenchmarks();
} catch (const std::exception& error) {
    std::cerr << "redlock_micro: " << error.what() << '\n';
    return 1;
}
