#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "text/hex.hpp"

namespace redlock::utf8 {

/// One character, or one byte that is not part of any.
struct Character {
    std::string_view bytes;
    char32_t code = 0;  ///< The byte itself unless `valid`.
    bool valid = false;
};

/// Takes the first character off `text`, which must not be empty.
inline Character take(std::string_view& text) {
    const auto byte = [&](std::size_t i) -> char32_t {
        return static_cast<unsigned char>(text[i]);
    };
    const char32_t lead = byte(0);
    Character first{text.substr(0, 1), lead, lead < 0x80};
    if (lead >= 0xc0 && lead < 0xf8) {
        const std::size_t size = lead < 0xe0 ? 2 : (lead < 0xf0 ? 3 : 4);
        char32_t code = lead & (0x7fU >> size);
        std::size_t used = 1;
        for (; used < size && used < text.size() && (byte(used) & 0xc0U) == 0x80; ++used) {
            code = (code << 6U) | (byte(used) & 0x3fU);
        }
        constexpr std::array<char32_t, 3> lowest_by_size{0x80, 0x800, 0x10000};
        const bool surrogate = code >= 0xd800 && code <= 0xdfff;
        if (used == size && code >= lowest_by_size[size - 2] && code <= 0x10ffff && !surrogate) {
            first = {text.substr(0, size), code, true};
        }
    }
    text.remove_prefix(first.bytes.size());
    return first;
}

/// `text` with U+FFFD in place of each byte that is not UTF-8.
inline std::string repaired(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const Character next = take(text);
        result += next.valid ? next.bytes : "\xef\xbf\xbd";
    }
    return result;
}

/// Whether it can move a terminal's cursor, break a line, or change the direction of text.
inline bool is_control(char32_t code) {
    const auto within = [code](char32_t low, char32_t high) { return code >= low && code <= high; };
    return code < 0x20 || within(0x7f, 0x9f) || code == 0x61c || within(0x200e, 0x200f) ||
           within(0x2028, 0x202e) || within(0x2066, 0x2069);
}

/// Safe on a terminal: control characters and bytes that are not UTF-8 become `\xNN`.
inline std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const Character next = take(text);
        if (next.valid && !is_control(next.code)) {
            result += next.bytes;
        } else {
            for (const char byte : next.bytes) result += detail::hex_escape(byte);
        }
    }
    return result;
}

}  // namespace redlock::utf8
