#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <redlock/options.hpp>

#include "redis/request.hpp"

namespace redlock::detail {

/// The contract between the engine and a kind of lock. A kind is seven scripts, whose arguments
/// `ScriptRequests` gives, and a few traits.
struct Kind {
    enum class Sharing {
        passed_on,  ///< One holder, and any is as good as another, so callers can pass a hold on.
        job,        ///< One holder, whose hold is a run that uses the job up.
        counted,    ///< Several holders, each of whom waits its turn.
        together,   ///< Any number. When one of a client's waiters enters, the rest come with it.
    };
    /// A seat is a number in the owner id that the servers must agree on. A server that will not
    /// grant the seat asked for offers another.
    enum class Seats {
        none,
        on_a_quorum,  ///< The number of a permit.
        always,       ///< The number of a period.
    };
    struct Scripts {
        std::string_view name;
        const Script &acquire, &renew, &fence, &reclaim, &release, &places, &succeed;
    };

    Scripts scripts;
    Sharing sharing;
    Seats seats = Seats::none;
    /// Its waiters take a place in the queue even if they poll, to hold back those of other kinds
    /// or to be told that a job is finished.
    bool always_queues = false;
};

inline bool renews_without_end(const LockOptions& options) {
    return options.auto_renew && options.max_renewals == UINT64_MAX;
}

class Pool;

/// A hold that its holder has let go of, for another to take over in one step.
struct Predecessor {
    std::string owner;
    /// The successor keeps it.
    std::optional<std::int64_t> seat{};
    /// If set, a successor that fails gives the hold back for so long, so that it or a rival can
    /// try again.
    std::optional<Millis> takes_back{};
};

/// One lock as a user asked for it. Immutable.
struct LockSpec {
    const Kind* kind = nullptr;
    std::string key{};
    std::size_t key_hash = 0;
    /// A setting that the kind's scripts read, such as the number of permits.
    std::string rule{};
    /// A semaphore's count, and so how many seats there are to draw from.
    std::uint32_t permits = 0;
    /// How many of them one hold takes.
    std::uint16_t weight = 1;
    std::uint16_t prefix_size = 0;
    std::uint16_t slot = 0;
    /// `rule` is a channel on which another library announces releases.
    bool rule_is_channel = false;
    /// It is one of the several names of a lease, so its hold is never passed on.
    bool part = false;
    /// A job's run counts as done even if it crashes.
    bool crash_counts = false;
    /// How often a job comes round, if it does.
    Millis period{};
    LockOptions options{};
    std::shared_ptr<Pool> pool{};
    /// If set, the lock can be had from this hold alone, so there is nothing to wait for.
    std::shared_ptr<const Predecessor> predecessor{};

    bool is_job() const { return kind->sharing == Kind::Sharing::job; }
    std::string_view name() const { return std::string_view{key}.substr(prefix_size); }
};

using SpecPtr = std::shared_ptr<const LockSpec>;

/// What one lease covers, in the order of taking.
using Specs = std::vector<SpecPtr>;

}  // namespace redlock::detail
