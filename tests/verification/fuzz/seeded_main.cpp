// Stands in for libFuzzer in ordinary builds, with the same random inputs every time.

#include <array>
#include <random>

#include "target.hpp"

int main() {
    std::mt19937 random{1};
    std::array<std::uint8_t, 400> input{};
    for (int run = 0; run < 500; ++run) {
        for (std::uint8_t& byte : input) byte = static_cast<std::uint8_t>(random());
        LLVMFuzzerTestOneInput(input.data(), input.size());
    }
}
