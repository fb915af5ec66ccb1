#pragma once

#include <list>
#include <vector>

#include "support/command_log.hpp"
#include "support/deployment.hpp"

namespace redlock::test {

/// Records the scripts that clients run on each master, to deliver them again later as a slow
/// network would.
class Tape {
public:
    explicit Tape(const Deployment& servers);

    /// Adds what has been run since the last call, and returns how many scripts that is.
    std::size_t record();
    /// Runs all that was recorded again, in order, each on its own server.
    void replay() const;

private:
    struct Track {
        explicit Track(const Server& master) : server{master}, log{master} {}
        const Server& server;
        CommandLog log;
        std::vector<Command> scripts;
    };
    std::list<Track> tracks_;
};

}  // namespace redlock::test
