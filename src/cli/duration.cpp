#include "duration.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdlib>

#include "text.hpp"

namespace redlock::cli {
namespace {

constexpr std::int64_t second = 1000;
constexpr std::int64_t minute = 60 * second;
constexpr std::int64_t hour = 60 * minute;
constexpr std::int64_t day = 24 * hour;
constexpr std::int64_t longest = 3660 * day;

struct Unit {
    std::string_view names;  // Each has a space on both sides.
    std::int64_t milliseconds;
};

constexpr std::array<Unit, 6> units{{{" ms msec millisecond milliseconds ", 1},
                                     {" s sec secs second seconds ", second},
                                     {" m min mins minute minutes ", minute},
                                     {" h hr hrs hour hours ", hour},
                                     {" d day days ", day},
                                     {" w week weeks ", 7 * day}}};

/// Takes the leading run of `allowed` characters off `text`, and the spaces after it.
std::string_view take(std::string_view& text, std::string_view allowed) {
    const std::string_view run = text.substr(0, text.find_first_not_of(allowed));
    text = trimmed(text.substr(run.size()));
    return run;
}

std::optional<double> take_number(std::string_view& text) {
    const std::string digits{take(text, "0123456789.")};
    // libc++ before 20 has no `from_chars` for a double. The command never leaves the C locale.
    char* stop = nullptr;
    const double number = std::strtod(digits.c_str(), &stop);
    if (digits.empty() || *stop != '\0') return std::nullopt;
    return number;
}

std::optional<std::int64_t> take_unit(std::string_view& text) {
    const std::string name = " " + std::string{take(text, "abcdefghijklmnopqrstuvwxyz")} + " ";
    for (const Unit& unit : units) {
        if (unit.names.find(name) != std::string_view::npos) return unit.milliseconds;
    }
    return std::nullopt;
}

std::string two_units(std::int64_t large, char large_unit, std::int64_t small, char small_unit) {
    return std::to_string(large) + large_unit + (small < 10 ? "0" : "") + std::to_string(small) +
           small_unit;
}

}  // namespace

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
    const std::string lower = lowercase(trimmed(text));
    std::string_view rest = lower;
    double total = 0;
    bool first = true;
    do {
        const auto number = take_number(rest);
        // "1h30" could mean minutes or seconds, so only a lone number may go without a unit.
        const auto unit = first && rest.empty() ? second : take_unit(rest);
        if (!number || !unit) return std::nullopt;
        total += *number * static_cast<double>(*unit);
        first = false;
    } while (!rest.empty());
    if (total > static_cast<double>(longest)) return std::nullopt;
    // Rounding to microseconds first keeps 1.1 s, which is inexact in binary, at 1,100 ms.
    return std::chrono::ceil<std::chrono::milliseconds>(
        std::chrono::microseconds{std::llround(total * 1000)});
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
