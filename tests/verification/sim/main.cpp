#include <iostream>
#include <vector>

#include "io/text.hpp"
#include "verification/sim/simulation.hpp"

namespace {

using redlock::sim::simulate;

constexpr const char* usage =
    "usage: simulate FIRST COUNT   runs COUNT seeds, and lists those that fail\n"
    "       simulate SEED          replays one seed, with a trace\n";

constexpr std::uint64_t seeds_per_report = 10'000;

bool sweep(std::uint64_t first, std::uint64_t count) {
    std::uint64_t failures = 0;
    for (std::uint64_t done = 1; done <= count; ++done) {
        const std::uint64_t seed = first + done - 1;
        if (const std::string violation = simulate(seed, nullptr); !violation.empty()) {
            ++failures;
            std::cout << "seed " << seed << ": " << violation << std::endl;
        }
        if (done % seeds_per_report == 0 || done == count) {
            std::cout << done << " seeds, " << failures << " failed" << std::endl;
        }
    }
    return failures == 0;
}

}  // namespace

int main(int argc, char** argv) {
    std::vector<std::uint64_t> numbers;
    for (int i = 1; i < argc; ++i) {
        const std::int64_t number = redlock::detail::to_integer(argv[i]).value_or(-1);
        if (number >= 0) numbers.push_back(static_cast<std::uint64_t>(number));
    }
    if (argc == 2 && numbers.size() == 1) return simulate(numbers[0], &std::cout).empty() ? 0 : 1;
    if (argc == 3 && numbers.size() == 2) return sweep(numbers[0], numbers[1]) ? 0 : 1;
    std::cerr << usage;
    return 2;
}
