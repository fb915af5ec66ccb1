#include "support/command_log.hpp"

#include <cstdint>

#include "support/server.hpp"
#include "support/text.hpp"

namespace redlock::test {

CommandLog::CommandLog(const Server& server) : server_{server}, monitor_{server.admin()} {
    monitor_.command({"MONITOR"});
}

std::vector<std::string> CommandLog::take() {
    const auto marker = "end of log " + std::to_string(reinterpret_cast<std::uintptr_t>(this));
    server_.command({"ECHO", marker});
    std::vector<std::string> commands;
    // A line reads: time [db source] "COMMAND" "argument"...
    for (auto line = monitor_.receive().text; !contains(line, marker + '"');
         line = monitor_.receive().text) {
        const auto end = line.find("] \"");
        const auto source = line.substr(0, end);
        if (!contains(source, " lua") && !contains(source, " unix:")) {
            commands.push_back(line.substr(end + 2));
        }
    }
    return commands;
}

std::size_t CommandLog::take_count(const std::string& containing) {
    std::size_t count = 0;
    for (const auto& command : take()) {
        if (contains(command, containing)) ++count;
    }
    return count;
}

}  // namespace redlock::test
