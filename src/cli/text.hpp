#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/ascii.hpp"
#include "text/hex.hpp"
#include "text/utf8.hpp"

namespace redlock::cli {

using detail::lower;
using detail::to_hex;
using detail::trim;

std::string joined(const std::vector<std::string>& parts, std::string_view separator);

using utf8::printable;

/// A quoted JSON string. Control characters are escaped, and bytes that are not UTF-8 replaced.
std::string json_string(std::string_view text);

/// One word for bash, zsh or fish.
std::string shell_word(std::string_view text);

/// `text` as one printable word of a command that a person will paste, quoted only if need be.
std::string pasteable(std::string_view text);

/// Lines of aligned, printable cells.
std::string table(std::vector<std::vector<std::string>> rows);

/// Writes one printable line to standard error, under the program's name.
void tell(std::string_view message);

}  // namespace redlock::cli
