#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace redlock::detail {

/// Two lower-case digits for each byte.
inline std::string to_hex(std::string_view bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string hex;
    for (const char character : bytes) {
        const auto byte = static_cast<unsigned char>(character);
        hex += {digits[byte / 16U], digits[byte % 16U]};
    }
    return hex;
}

/// Empty unless `hex` is pairs of digits, in either case.
inline std::optional<std::string> from_hex(std::string_view hex) {
    if (hex.size() % 2 != 0) return std::nullopt;
    std::string bytes;
    for (; !hex.empty(); hex.remove_prefix(2)) {
        unsigned byte = 0;
        const char* end = hex.data() + 2;
        if (std::from_chars(hex.data(), end, byte, 16).ptr != end) return std::nullopt;
        bytes += static_cast<char>(byte);
    }
    return bytes;
}

/// The byte as `\xNN`.
inline std::string hex_escape(char byte) { return "\\x" + to_hex({&byte, 1}); }

}  // namespace redlock::detail
