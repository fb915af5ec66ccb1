#pragma once

#include <optional>
#include <vector>

#include "client/core.hpp"

// Puts an operator's questions to the servers, and blocks for the answers. Unlike a lock's vote it
// waits for every server, as each has a view of its own.

namespace redlock::detail {

struct Question {
    RequestPtr request;
    std::size_t route = 0;
    /// If empty, the route chooses the server, and follows redirections.
    std::optional<Endpoint> master{};
    /// It may be asked again if its connection turns out to have been cut.
    bool repeatable = true;
};

struct Masters {
    std::vector<Endpoint> endpoints{};
    std::optional<Failure> failure{};
};

/// A call of inspect.lua or force_release.lua, which take the same keys.
std::shared_ptr<Request> operator_call(Deployment& deployment, const Script& script,
                                       std::string_view name);

/// One entry for each route.
std::vector<Masters> find_masters(Core& core);

/// Sends all the questions at once. The outcomes are in their order.
std::vector<Outcome> ask_all(Core& core, const std::vector<Question>& questions);

/// Checks each master, so that the first lock need not wait for that. Failures are ignored.
void prepare_gates(Core& core, const std::vector<Masters>& masters);

/// Has the holders on the masters of these routes check their locks. If that fails, each finds out
/// at its next renewal.
void announce_forced_release(Core& core, const std::vector<std::size_t>& routes,
                             std::uint16_t slot);

}  // namespace redlock::detail
