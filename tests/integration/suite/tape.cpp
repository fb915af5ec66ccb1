#include "integration/suite/tape.hpp"

#include <string_view>

namespace redlock::test {
namespace {

/// The byte that MONITOR wrote as the escape at `at`, which is moved to the escape's end.
char unescape(const std::string& line, std::size_t& at) {
    const char letter = line.at(++at);
    if (letter == 'x') {
        at += 2;
        return static_cast<char>(std::stoi(line.substr(at - 1, 2), nullptr, 16));
    }
    const auto control = std::string_view{"nrtab"}.find(letter);
    return control == std::string_view::npos ? letter : "\n\r\t\a\b"[control];
}

Command unquote(const std::string& line) {
    Command command;
    for (auto at = line.find('"'); at != std::string::npos; at = line.find('"', at + 1)) {
        auto& word = command.emplace_back();
        while (line.at(++at) != '"') word += line[at] == '\\' ? unescape(line, at) : line[at];
    }
    return command;
}

}  // namespace

Tape::Tape(const Deployment& servers) {
    for (const auto* master : servers.masters()) tracks_.emplace_back(*master);
}

std::size_t Tape::record() {
    std::size_t added = 0;
    for (auto& track : tracks_) {
        for (const auto& line : track.log.take()) {
            if (line.rfind("\"EVAL", 0) != 0) continue;
            track.scripts.push_back(unquote(line));
            ++added;
        }
    }
    return added;
}

void Tape::replay() const {
    for (const auto& track : tracks_) {
        auto admin = track.server.admin();
        for (const auto& script : track.scripts) admin.command(script);
    }
}

}  // namespace redlock::test
