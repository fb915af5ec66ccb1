#include "io/text.hpp"

#include "text/hex.hpp"

namespace redlock::detail {

std::string printable(std::string_view text, std::size_t longest) {
    std::string result;
    for (const char character : text.substr(0, longest)) {
        const auto byte = static_cast<unsigned char>(character);
        if (byte < 0x20 || byte == 0x7f) {
            result += hex_escape(character);
        } else {
            result += character;
        }
    }
    return text.size() > longest ? result + "..." : result;
}

}  // namespace redlock::detail
