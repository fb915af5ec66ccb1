#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/ascii.hpp"

namespace redlock::detail {

inline constexpr std::string_view decimal_characters = "0123456789.";

/// Reads "5" or "0.25", with no sign. `strtod` depends on the locale, and libc++ before 20 has no
/// `from_chars` for a double.
inline std::optional<double> to_decimal(std::string_view text) {
    const std::string_view whole = take_until(text, '.');
    const std::string digits = std::string{whole}.append(text);
    if (digits.empty()) return std::nullopt;
    double number = 0;
    for (const char digit : digits) {
        if (digit < '0' || digit > '9') return std::nullopt;
        number = number * 10 + (digit - '0');
    }
    for (std::size_t place = 0; place < text.size(); ++place) number /= 10;
    return number;
}

/// The milliseconds in "250ms", "1m30s" and the like; empty if `text` is no duration.
/// `unit_length` is given the text after each number, and returns that unit's milliseconds, or
/// nothing. A lone number has the unit `bare_unit`. "1h30" is refused, since it could mean minutes
/// or seconds.
template <class UnitLength>
std::optional<double> scan_duration(std::string_view text, std::string_view bare_unit,
                                    UnitLength unit_length) {
    const auto take = [&text](std::size_t size) {
        const std::string_view taken = text.substr(0, size);
        text.remove_prefix(taken.size());
        return taken;
    };
    const bool bare = to_decimal(text).has_value();
    double total = 0;
    do {
        const auto amount = to_decimal(take(text.find_first_not_of(decimal_characters)));
        const std::optional<double> unit =
            unit_length(bare ? bare_unit : take(text.find_first_of(decimal_characters)));
        if (!amount || !unit) return std::nullopt;
        total += *amount * *unit;
    } while (!text.empty());
    return total;
}

}  // namespace redlock::detail
