#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace redlock::cli {

/// Reads "500ms", "1.5 s", "2min", "1h30m" and the like, in any case; a bare number is seconds.
/// Rounds up to a millisecond. Empty for anything else, and for more than ten years.
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

/// Short and rounded down, such as "250ms", "4.2s" or "1h05m".
std::string format_duration(std::chrono::milliseconds duration);

}  // namespace redlock::cli
