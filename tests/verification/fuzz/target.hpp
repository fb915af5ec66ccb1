#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace redlock::test {

/// Aborts, which makes libFuzzer keep the input.
inline void require(bool holds, const char* property) {
    if (holds) return;
    std::fprintf(stderr, "this does not hold: %s\n", property);
    std::abort();
}

inline void require_printable(std::string_view message) {
    const auto control = [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; };
    require(std::none_of(message.begin(), message.end(), control),
            "a message has no control characters");
}

}  // namespace redlock::test
