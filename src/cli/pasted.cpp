#include "pasted.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace redlock::cli {
namespace {

constexpr std::array<std::string_view, 4> spaces{" ", "\t", "\r", "\n"};
/// A byte order mark, a no-break space and a zero-width space.
constexpr std::array<std::string_view, 3> invisibles{"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b"};
/// Opening and closing: the plain ones, and a word processor's.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> quotes{
    {{"\"", "\""}, {"'", "'"}, {"\xe2\x80\x9c", "\xe2\x80\x9d"}, {"\xe2\x80\x98", "\xe2\x80\x99"}}};

bool take_first(std::string_view& text, std::string_view part) {
    const bool found = text.substr(0, part.size()) == part;
    if (found) text.remove_prefix(part.size());
    return found;
}

bool take_last(std::string_view& text, std::string_view part) {
    const bool found = text.size() >= part.size() && text.substr(text.size() - part.size()) == part;
    if (found) text.remove_suffix(part.size());
    return found;
}

std::string_view without_padding(std::string_view text) {
    const auto take = [&text](std::string_view padding) {
        return take_first(text, padding) || take_last(text, padding);
    };
    while (std::any_of(spaces.begin(), spaces.end(), take) ||
           std::any_of(invisibles.begin(), invisibles.end(), take)) {
    }
    return text;
}

}  // namespace

std::string unwrapped(std::string_view text) {
    text = without_padding(text);
    for (const auto& [opening, closing] : quotes) {
        std::string_view inside = text;
        // The outer quotes of `"a" "b"` are no pair.
        if (take_first(inside, opening) && take_last(inside, closing) &&
            inside.find(closing) == std::string_view::npos) {
            return std::string{without_padding(inside)};
        }
    }
    return std::string{text};
}

std::optional<std::string_view> sign_of_pasting(std::string_view text) {
    const auto has = [text](std::string_view part) {
        return text.find(part) != std::string_view::npos;
    };
    if (has("\r")) return "a carriage return, as from a file with CRLF line ends";
    if (has("\n") || has("\t")) return "a line break or a tab";
    if (std::any_of(invisibles.begin(), invisibles.end(), has)) return "an invisible character";
    if (without_padding(text) != text) return "a space at its start or end";
    for (const auto& [opening, closing] : quotes) {
        if (take_first(text, opening) || take_last(text, closing)) {
            return "a quote at its start or end";
        }
    }
    if (has(" # ")) return "a # comment";
    return std::nullopt;
}

}  // namespace redlock::cli
