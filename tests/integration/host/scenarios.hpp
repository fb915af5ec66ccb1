#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <redlock/client.hpp>

namespace redlock::test {

/// One play of a scenario. `client` has the faults, and `rival` has none.
struct Stage {
    std::function<Client()> make_client;
    Client rival;
    /// Starts the name of every lock of this play.
    std::string stem;
    /// A lock that the rival holds throughout.
    std::string taken_name;
    /// Whether a quorum is to meet a fault that makes its servers seem late.
    bool quorum_stalls;
    std::optional<Client> client{};
};

/// A use of the library that checks each result. It may end early with `Error` or `bad_alloc`.
struct Scenario {
    const char* name;
    void (*play)(Stage& stage);
    /// It makes or destroys the client. Any other finds one that is connected and has a lease.
    bool owns_client = false;
};

const std::vector<Scenario>& scenarios();

}  // namespace redlock::test
