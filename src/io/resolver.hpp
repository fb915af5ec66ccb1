#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/runtime.hpp"

namespace redlock::detail {

/// Looks names up, each on a thread of its own, so that a slow name holds up no other. Those who
/// ask for a name during its lookup share that lookup.
class Resolver {
public:
    explicit Resolver(Runtime& runtime) : runtime_{runtime} {}

    void look_up(const Endpoint& endpoint, Runtime::LookedUp then);
    /// Drops the callbacks of all lookups under way.
    void forget() noexcept {
        askers_.clear();
        unclaimed_.clear();
    }

private:
    void finish(const std::string& label, const Lookup& lookup);

    Runtime& runtime_;
    std::map<std::string, std::vector<Runtime::LookedUp>> askers_;  // By the endpoint's label.
    /// Answers that came after every asker had given up, each with its time. The next asker gets
    /// the answer, or a client that tries slow names in turn would never connect.
    std::map<std::string, std::pair<Time, Lookup>> unclaimed_;
};

}  // namespace redlock::detail
