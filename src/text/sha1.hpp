#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "text/hex.hpp"

namespace redlock::detail {

/// The name that EVALSHA has for a script: its SHA-1 (FIPS 180-4) in lower-case hex. It is written
/// out here because OpenSSL is optional.
inline std::string sha1(std::string_view source) {
    std::string padded = std::string{source} + '\x80';
    padded.resize((padded.size() + 8 + 63) / 64 * 64 - 8);
    const std::uint64_t bits = std::uint64_t{source.size()} * 8;
    for (int shift = 56; shift >= 0; shift -= 8) padded += static_cast<char>(bits >> shift);

    const auto rotated = [](std::uint32_t word, int by) { return word << by | word >> (32 - by); };
    std::array<std::uint32_t, 5> hash{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    for (std::size_t block = 0; block < padded.size(); block += 64) {
        std::array<std::uint32_t, 80> w{};
        for (std::size_t i = 0; i < 64; ++i) {
            w[i / 4] = w[i / 4] << 8U | static_cast<unsigned char>(padded[block + i]);
        }
        auto [a, b, c, d, e] = hash;
        for (std::size_t t = 0; t < 80; ++t) {
            if (t >= 16) w[t] = rotated(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);
            const std::uint32_t mixed = t < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                                        : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                                        : t < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                                 : (b ^ c ^ d) + 0xca62c1d6;
            const std::uint32_t next = rotated(a, 5) + mixed + e + w[t];
            e = d;
            d = c;
            c = rotated(b, 30);
            b = a;
            a = next;
        }
        hash = {hash[0] + a, hash[1] + b, hash[2] + c, hash[3] + d, hash[4] + e};
    }

    std::string bytes;
    for (const std::uint32_t word : hash) {
        for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
    }
    return to_hex(bytes);
}

}  // namespace redlock::detail
