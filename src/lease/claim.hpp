#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <redlock/options.hpp>

#include "redis/request.hpp"

namespace redlock::detail {

/// The contract between the engine and a kind of lock. A kind is four scripts, which share the
/// arguments written down in `calls.hpp`, and a few traits.
struct Kind {
    /// A seat is a number in the owner id that the servers must agree on. One that will not grant
    /// the seat asked for offers another.
    enum class Seats {
        none,
        among_servers,  ///< Needed only where several servers vote: the number of a permit.
        always,         ///< The number of a period.
    };

    const Script& acquire;
    const Script& renew;
    const Script& fence;
    const Script& release;
    /// One holder at a time, and any holder is as good as another. Threads of a client can then
    /// share one place in the queue, and pass a hold among them.
    bool transferable = false;
    Seats seats = Seats::none;
    /// Its waiters take a place in the queue even if they poll, to hold back those of other kinds.
    bool always_queues = false;
};

inline bool renews_without_end(const LockOptions& options) {
    return options.auto_renew && options.max_renewals == UINT64_MAX;
}

class Pool;

/// One lock as a user asked for it. Immutable.
struct Claim {
    const Kind* kind = nullptr;
    std::string key{};
    std::size_t key_hash = 0;
    /// A setting that the kind's scripts read, such as the number of permits.
    std::string rule{};
    /// How many seats there are to draw from.
    std::uint32_t seats = 1;
    std::uint16_t prefix_size = 0;
    std::uint16_t slot = 0;
    /// `rule` is a channel on which another library announces releases.
    bool rule_is_channel = false;
    /// One of the several names of a lease, whose hold is therefore never passed on.
    bool part = false;
    LockOptions options{};
    std::shared_ptr<Pool> pool{};

    std::string_view name() const { return std::string_view{key}.substr(prefix_size); }
};

using ClaimPtr = std::shared_ptr<const Claim>;

/// What one lease covers, in the order of taking.
using Claims = std::vector<ClaimPtr>;

}  // namespace redlock::detail
