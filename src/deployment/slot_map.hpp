#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "io/endpoint.hpp"
#include "redis/reply.hpp"

// What Cluster says about where slots are. A node that leaves out the host means its own.

namespace redlock::detail {

struct SlotRange {
    std::size_t first = 0;
    std::size_t last = 0;
    /// The master, then its replicas.
    std::vector<Endpoint> servers{};
};

/// Reads the reply to CLUSTER SLOTS, leaving out the ranges that make no sense.
std::vector<SlotRange> read_slot_map(const Reply& reply, const Endpoint& asked);

struct Redirect {
    bool permanent = false;  ///< MOVED, as against ASK.
    Endpoint to{};
};

std::optional<Redirect> read_redirect(std::string_view error, const Endpoint& asked);

}  // namespace redlock::detail
