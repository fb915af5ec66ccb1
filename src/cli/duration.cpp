#include "duration.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "text/duration.hpp"

namespace redlock::cli {
namespace {

constexpr std::int64_t second = 1000;
constexpr std::int64_t minute = 60 * second;
constexpr std::int64_t hour = 60 * minute;
constexpr std::int64_t day = 24 * hour;
constexpr std::int64_t longest = 3660 * day;

struct Unit {
    std::string_view names;  // With spaces between them.
    std::int64_t milliseconds;
};

constexpr std::array<Unit, 6> units{{{"ms msec millisecond milliseconds", 1},
                                     {"s sec secs second seconds", second},
                                     {"m min mins minute minutes", minute},
                                     {"h hr hrs hour hours", hour},
                                     {"d day days", day},
                                     {"w week weeks", 7 * day}}};

std::optional<double> unit_length(std::string_view name) {
    for (const Unit& unit : units) {
        if (detail::is_one_of(detail::trim(name), unit.names))
            return static_cast<double>(unit.milliseconds);
    }
    return std::nullopt;
}

std::string two_units(std::int64_t large, char large_unit, std::int64_t small, char small_unit) {
    return std::to_string(large) + large_unit + (small < 10 ? "0" : "") + std::to_string(small) +
           small_unit;
}

}  // namespace

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
    const auto total = detail::scan_duration(detail::lower(detail::trim(text)), "s", unit_length);
    if (!total || *total > static_cast<double>(longest)) return std::nullopt;
    // Rounding to microseconds first keeps 1.1 s, which is inexact in binary, at 1,100 ms.
    return std::chrono::ceil<std::chrono::milliseconds>(
        std::chrono::microseconds{std::llround(*total * 1000)});
}

std::string format_duration(std::chrono::milliseconds duration) {
    const std::int64_t ms = std::max<std::int64_t>(duration.count(), 0);
    if (ms < second) return std::to_string(ms) + "ms";
    if (ms < minute) return std::to_string(ms / second) + "." + std::to_string(ms / 100 % 10) + "s";
    if (ms < hour) return two_units(ms / minute, 'm', ms % minute / second, 's');
    if (ms < day) return two_units(ms / hour, 'h', ms % hour / minute, 'm');
    return two_units(ms / day, 'd', ms % day / hour, 'h');
}

}  // namespace redlock::cli
