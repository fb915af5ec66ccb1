#pragma once

#include <cstdint>
#include <memory>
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
        passed_on,  ///< One holder. A client's threads can pass its hold among them.
        job,        ///< One holder, whose hold is a run that uses the job up.
        counted,    ///< Several holders, each of whom waits its turn.
        together,   ///< Any number. When one of a client's waiters enters, the rest come with it.
    };
    /// A seat is a number in the owner id that the servers must agree on. A server that will not
    /// grant the seat asked for suggests another.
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

/// What the engine needs of one lock's settings. src/locks derives each kind's own from it.
struct KindSettings {
    /// For the kind's scripts. The engine only passes it on, and compares it.
    std::string rule{};
    /// For the kind's scripts too, as a part of each owner id.
    std::string owner_fields{};
    /// Where another library announces its releases, if one shares the lock.
    std::string foreign_channel{};
    /// How many seats there are to draw from.
    std::uint32_t seats = 1;
    /// How often a job comes round, if it does.
    Millis period{};
    /// Otherwise, for how long it is done after a run.
    Millis memory{};
    /// A job's run counts as done even if it crashes.
    bool crash_counts = false;
};

inline bool renews_without_end(const LockOptions& options) {
    return options.auto_renew && options.max_renewals == UINT64_MAX;
}

class Pool;

/// One lock as a user asked for it. Immutable.
struct LockSpec {
    const Kind* kind = nullptr;
    std::shared_ptr<const KindSettings> settings{};
    LockOptions options{};
    std::string key{};
    std::size_t key_hash = 0;
    std::uint16_t prefix_size = 0;
    std::uint16_t slot = 0;
    /// It is one of the several names of a lease, so its hold is never passed on.
    bool part = false;
    /// Its holds are an election's terms. Their tokens are published at once, and to wait for one
    /// is no sign of trouble.
    bool election = false;
    std::shared_ptr<Pool> pool{};

    const std::string& rule() const { return settings->rule; }
    bool is_job() const { return kind->sharing == Kind::Sharing::job; }
    bool has_many_holders() const {
        return kind->sharing == Kind::Sharing::counted || kind->sharing == Kind::Sharing::together;
    }
    std::string_view name() const { return std::string_view{key}.substr(prefix_size); }
};

using SpecPtr = std::shared_ptr<const LockSpec>;

/// What one lease covers, in the order of taking.
using Specs = std::vector<SpecPtr>;

}  // namespace redlock::detail
