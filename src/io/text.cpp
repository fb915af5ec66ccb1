#include "io/text.hpp"

#include "text/utf8.hpp"

namespace redlock::detail {

std::string printable(std::string_view text, std::size_t longest) {
    return utf8::printable(text.substr(0, longest)) + (text.size() > longest ? "..." : "");
}

}  // namespace redlock::detail
