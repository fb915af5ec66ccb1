#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace redlock::detail {

inline constexpr std::size_t slot_count = 16'384;

/// The part of a key that Cluster hashes: its hash tag, or else all of it.
std::string_view hashed_part(std::string_view key);

std::uint16_t slot_of(std::string_view key);

/// The smallest number whose decimal form is in this slot. As a hash tag it puts a key beside any
/// other, whatever braces that one has.
std::uint32_t tag_of(std::uint16_t slot);

}  // namespace redlock::detail
