#pragma once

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

/// Empty unless all of `text` is a decimal number.
std::optional<std::int64_t> to_integer(std::string_view text);

/// Text from a user or a server, fit for a message: control characters escaped, and cut short.
std::string printable(std::string_view text);

inline std::string quote(std::string_view text) { return '"' + printable(text) + '"'; }

}  // namespace redlock::detail
