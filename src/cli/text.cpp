#include "text.hpp"

#include <algorithm>
#include <cstdio>

#include "text/utf8.hpp"

namespace redlock::cli {
namespace {

std::size_t characters_in(std::string_view text) {
    std::size_t count = 0;
    for (; !text.empty(); ++count) utf8::take(text);
    return count;
}

}  // namespace

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
    std::string result;
    for (const std::string& part : parts) {
        if (&part != &parts.front()) result += separator;
        result += part;
    }
    return result;
}

std::string json_string(std::string_view text) {
    const std::string valid = utf8::repaired(text);
    std::string result = "\"";
    for (std::string_view rest = valid; !rest.empty();) {
        const utf8::Character next = utf8::take(rest);
        if (utf8::is_control(next.code)) {
            const std::string unit{static_cast<char>(next.code >> 8U),
                                   static_cast<char>(next.code)};
            result += "\\u" + to_hex(unit);
        } else {
            if (next.code == '"' || next.code == '\\') result += '\\';
            result += next.bytes;
        }
    }
    return result + '"';
}

std::string shell_word(std::string_view text) {
    std::string word = "'";
    for (const char character : text) {
        word += character == '\'' ? std::string{"'\\''"} : std::string(1, character);
    }
    return word + "'";
}

std::string pasteable(std::string_view text) {
    const auto is_plain = [](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
               std::string_view{"@/:._-"}.find(c) != std::string_view::npos;
    };
    if (!text.empty() && std::all_of(text.begin(), text.end(), is_plain)) return std::string{text};
    if (printable(text) == text) return shell_word(text);
    std::string word = "$'";
    for (const char c : text) word += is_plain(c) ? std::string(1, c) : detail::hex_escape(c);
    return word + "'";
}

std::string table(std::vector<std::vector<std::string>> rows) {
    std::vector<std::size_t> widths;
    for (auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i < row.size(); ++i) {
            row[i] = printable(row[i]);
            widths[i] = std::max(widths[i], characters_in(row[i]));
        }
    }
    std::string result;
    for (auto& row : rows) {
        while (!row.empty() && row.back().empty()) row.pop_back();
        for (std::size_t i = 0; i + 1 < row.size(); ++i) {
            row[i].append(widths[i] - characters_in(row[i]), ' ');
        }
        result += joined(row, "  ") + '\n';
    }
    return result;
}

void tell(std::string_view message) {
    static_cast<void>(std::fprintf(stderr, "redlock: %s\n", printable(message).c_str()));
}

}  // namespace redlock::cli
