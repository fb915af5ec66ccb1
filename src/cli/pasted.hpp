#pragma once

#include <optional>
#include <string>
#include <string_view>

// What a value picks up on its way from a web page, a file with CRLF line ends, or an env file
// whose reader keeps quotes.

namespace redlock::cli {

/// `text` without the spaces, line ends, invisible characters and pair of quotes around it.
std::string unwrapped(std::string_view text);

/// What suggests that `text` is not as it was meant, such as "a quote at its start or end". For a
/// part of a key, which cannot be cleaned: another program may be using the same text as it is.
std::optional<std::string_view> sign_of_pasting(std::string_view text);

}  // namespace redlock::cli
