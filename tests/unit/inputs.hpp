#pragma once

#include <random>
#include <string>
#include <utility>
#include <vector>

#include "redis/reply.hpp"

// Literal and seeded random input for the parts that do no I/O.

namespace redlock::detail::inputs {

using Cases = std::initializer_list<std::pair<std::string, std::string>>;

class Dice {
public:
    std::size_t below(std::size_t bound) { return random_() % bound; }
    std::string text(std::string_view letters, std::size_t longest) {
        std::string result(below(longest + 1), ' ');
        for (char& letter : result) letter = letters[below(letters.size())];
        return result;
    }

private:
    std::mt19937_64 random_{1};
};

inline std::string repeated(const std::string& text, std::size_t times) {
    std::string result;
    while (times-- > 0) result += text;
    return result;
}

inline std::string wire_of(const Reply& reply) {
    switch (reply.type) {
        case Reply::Type::nil: return "$-1\r\n";
        case Reply::Type::integer: return ':' + std::to_string(reply.integer) + "\r\n";
        case Reply::Type::error: return '-' + reply.text + "\r\n";
        case Reply::Type::text:
            return '$' + std::to_string(reply.text.size()) + "\r\n" + reply.text + "\r\n";
        case Reply::Type::array: break;
    }
    std::string wire = '*' + std::to_string(reply.items.size()) + "\r\n";
    for (const Reply& item : reply.items) wire += wire_of(item);
    return wire;
}

inline Reply number(std::int64_t value) { return {Reply::Type::integer, value}; }
inline Reply text(std::string value) { return {Reply::Type::text, 0, std::move(value)}; }
inline Reply error(std::string value) { return {Reply::Type::error, 0, std::move(value)}; }
inline Reply array(std::vector<Reply> items) {
    return {Reply::Type::array, 0, {}, std::move(items)};
}

}  // namespace redlock::detail::inputs
