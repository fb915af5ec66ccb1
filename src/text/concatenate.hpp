#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

namespace redlock::detail {

/// With one allocation.
inline std::string concatenate(std::initializer_list<std::string_view> parts) {
    std::size_t size = 0;
    for (const std::string_view part : parts) size += part.size();
    std::string text(size, ' ');
    auto next = text.begin();
    for (const std::string_view part : parts) {
        // Many parts are one separator, which is not worth a call of memmove.
        if (part.size() == 1) {
            *next++ = part[0];
        } else {
            next = std::copy(part.begin(), part.end(), next);
        }
    }
    return text;
}

}  // namespace redlock::detail
