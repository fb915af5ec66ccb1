#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "support/admin.hpp"

namespace redlock::test {

class Server;

/// Records the commands that a server gets over TCP from now on, by MONITOR. That leaves out
/// those that scripts run and those of `Server::command`, but not those of sentinels.
class CommandLog {
public:
    explicit CommandLog(const Server& server);

    /// The commands run since the last call, each as MONITOR quotes it: `"GET" "key"`.
    std::vector<std::string> take();
    /// How many of `take()` contain the text; "EVAL" counts EVALSHA too.
    std::size_t take_count(const std::string& containing = "");

private:
    const Server& server_;
    Admin monitor_;
};

}  // namespace redlock::test
