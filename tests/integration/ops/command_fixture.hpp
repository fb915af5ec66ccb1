#pragma once

#include "support/expectations.hpp"

namespace redlock::test {

/// An empty server, and ways to run the built `redlock` against it.
class CommandFixture : public testing::Test {
protected:
    CommandFixture() { deployment.reset(); }

    /// Undoes what the test may have inherited, such as the SIGINT that `&` has a script ignore.
    static Command clean(const Command& command) {
        Command words{"env", "--default-signal", "--unset=REDLOCK_PREFIX"};
        words.insert(words.end(), command.begin(), command.end());
        return words;
    }

    static Command command_line(Command arguments) {
        arguments.insert(arguments.begin(), REDLOCK_COMMAND);
        return clean(arguments);
    }

    /// Scripts find the program as "$R".
    static ProcessOptions with_url(const std::string& url) {
        return {{"REDLOCK_URL=" + url, "R=" REDLOCK_COMMAND, "SHELL=/bin/sh"}, true};
    }

    Finished redlock(const Command& arguments) const {
        return run(command_line(arguments), options);
    }

    Finished shell(const std::string& script) const {
        return run(clean({"sh", "-c", script}), options);
    }

    Deployment& deployment = Deployment::shared(Topology::single);
    Server& server = deployment.server(0);
    Client client = deployment.client();
    ProcessOptions options = with_url(server.url());
};

inline testing::AssertionResult ends(const Finished& finished, int status,
                                     const std::string& part) {
    if (finished.status == status) return mentions(finished.output, part);
    return testing::AssertionFailure() << "status " << finished.status << ":\n" << finished.output;
}

}  // namespace redlock::test
