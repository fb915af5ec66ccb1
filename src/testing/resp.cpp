#include "testing/resp.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace redlock::model {
namespace {

/// Takes a line such as "$12\r\n". Nothing if its end has yet to come.
std::optional<std::size_t> take_size(std::string_view& bytes, char type) {
    constexpr std::int64_t largest = 512 << 20;
    if (bytes.empty()) return std::nullopt;
    if (bytes[0] != type) throw Refusal{"ERR Protocol error: a command is an array of strings"};
    const std::size_t end = bytes.find("\r\n");
    if (end == std::string_view::npos) return std::nullopt;
    const std::int64_t size = to_integer(bytes.substr(1, end - 1)).value_or(-1);
    if (size < (type == '*' ? 1 : 0) || size > largest) {
        throw Refusal{"ERR Protocol error: invalid length"};
    }
    bytes.remove_prefix(end + 2);
    return static_cast<std::size_t>(size);
}

std::string on_one_line(std::string message) {
    std::replace(message.begin(), message.end(), '\r', ' ');
    std::replace(message.begin(), message.end(), '\n', ' ');
    return message;
}

}  // namespace

const Reply& Reply::operator[](std::size_t index) const {
    static const Reply nil;
    return index < items.size() ? items[index] : nil;
}

Words take_command(std::string_view& bytes) {
    std::string_view rest = bytes;
    const auto length = take_size(rest, '*');
    if (!length) return {};
    Words words;
    while (words.size() < *length) {
        const auto size = take_size(rest, '$');
        if (!size || rest.size() < *size + 2) return {};
        words.push_back(rest.substr(0, *size));
        rest.remove_prefix(*size + 2);
    }
    bytes = rest;
    return words;
}

void encode(const Reply& reply, std::string& wire) {
    const auto line = [&wire](const char* type, const std::string& rest) {
        wire.append(type).append(rest).append("\r\n");
    };
    switch (reply.type) {
        case Reply::Type::nil: return line("$", "-1");
        case Reply::Type::integer: return line(":", std::to_string(reply.integer));
        case Reply::Type::status: return line("+", on_one_line(reply.text));
        case Reply::Type::error: return line("-", on_one_line(reply.text));
        case Reply::Type::text:
            line("$", std::to_string(reply.text.size()));
            return line("", reply.text);
        case Reply::Type::array:
            line("*", std::to_string(reply.items.size()));
            for (const Reply& item : reply.items) encode(item, wire);
    }
}

std::int64_t integer_argument(std::string_view word) {
    if (const auto value = to_integer(word)) return *value;
    throw Refusal{"ERR value is not an integer or out of range"};
}

std::string format_number(double value) {
    std::array<char, 32> digits{};
    char* start = digits.data();
    return {start,
            std::to_chars(start, start + digits.size(), value, std::chars_format::general, 17).ptr};
}

}  // namespace redlock::model
