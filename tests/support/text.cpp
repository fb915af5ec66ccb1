#include "support/text.hpp"

#include <sstream>

namespace redlock::test {

bool contains(const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
}

std::vector<std::string> split(const std::string& text, char separator) {
    std::vector<std::string> pieces;
    std::istringstream stream{text};
    for (std::string piece; std::getline(stream, piece, separator);) {
        if (!piece.empty()) pieces.push_back(piece);
    }
    return pieces;
}

std::string join(const std::vector<std::string>& pieces, const std::string& separator) {
    std::string text;
    for (const auto& piece : pieces) {
        if (&piece != pieces.data()) text += separator;
        text += piece;
    }
    return text;
}

std::string field_of(const std::string& report, const std::string& name) {
    const auto line = ("\n" + report).find("\n" + name + ":");
    if (line == std::string::npos) return {};
    const auto start = line + name.size() + 1;
    return report.substr(start, report.find('\r', start) - start);
}

}  // namespace redlock::test
