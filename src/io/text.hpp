#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "text/ascii.hpp"

namespace redlock::detail {

/// The 64-bit FNV-1a hash, which is the same in every process and release.
constexpr std::uint64_t stable_hash(std::string_view text) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return hash;
}

/// Text from a user or a server, fit for a message: control characters escaped, and cut short.
std::string printable(std::string_view text, std::size_t longest = 200);

inline std::string quote(std::string_view text) { return '"' + printable(text) + '"'; }

}  // namespace redlock::detail
