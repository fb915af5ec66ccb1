#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace redlock::detail {

inline bool starts_with(std::string_view text, std::string_view start) {
    return text.substr(0, start.size()) == start;
}

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

/// Removes what comes before the first `separator`, and the separator; returns the former.
inline std::string_view take_until(std::string_view& text, char separator) {
    const std::string_view taken = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
}

/// Without the white space at either end.
std::string_view trim(std::string_view text);
/// For ASCII letters, whatever the locale.
std::string lower(std::string_view text);

/// The 64-bit FNV-1a hash, which is the same in every process and release.
constexpr std::uint64_t stable_hash(std::string_view text) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return hash;
}

/// Empty unless all of `text` is a decimal number.
std::optional<std::int64_t> to_integer(std::string_view text);

/// Text from a user or a server, fit for a message: control characters escaped, and cut short.
std::string printable(std::string_view text);

inline std::string quote(std::string_view text) { return '"' + printable(text) + '"'; }

}  // namespace redlock::detail
