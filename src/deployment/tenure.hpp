#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "deployment/context.hpp"
#include "deployment/life_check.hpp"

namespace redlock::detail {

/// One life of a master, as this client knows it. A hold points to the life that last confirmed it.
/// Any other life may lack its key.
struct Life {
    /// Until this time, no master that has replaced this one can have finished its grace.
    Time sure_until = never;
    /// Every replica has the writes that were answered before then.
    Time replicated_before = Time::min();
    /// If it ended in an eviction: no token up to this was granted by a client that heeds
    /// evictions, after the keys were last seen whole.
    std::uint64_t closed_up_to = 0;
};

using LifePtr = std::shared_ptr<const Life>;

inline constexpr Duration existing_hold = Duration::max();

/// Decides for how long a master's replies count, on deployments that fail over.
///
/// A master that is cut off goes on answering while another is promoted. Two things confirm that it
/// had not been replaced at some time: most of the deciders of a failover (the sentinels, or a
/// Cluster's masters) named it, or all its replicas answered it. Its replies count for a little
/// less than a grace after the latest confirmation.
class Tenure {
public:
    /// `ask_deciders` is empty where nothing takes a master's place. Its answers go to `confirm`,
    /// and those of `ask_master` to `note_replicas`.
    Tenure(Context& context, Task ask_deciders, Task ask_master);

    const std::shared_ptr<Life>& life() const { return life_; }
    /// Call this when the master may have lost keys. Unless it is the same process, it must be
    /// confirmed as the master again.
    void begin_life(bool same_process);

    /// Records that the server was still the master at that time.
    void confirm(Time as_of);
    bool confirmed_by_deciders() const { return ask_deciders_ && now() < decided_at_ + window(); }
    void note_replicas(Time asked, const LifeReport& report);

    /// Whether the master's replies count now: for a grant of this lease or, given `existing_hold`,
    /// for a hold that the master has already.
    bool sure(Duration lease) const;
    /// Asks the deciders, unless they have answered within a heartbeat or were just asked.
    void keep_fresh();
    void ask_deciders();
    /// Calls `then(true)` once `sure(lease)` holds. Calls `then(false)` if `connect_timeout` passes
    /// or the master changes first.
    void when_sure(Duration lease, std::function<void(bool)> then);
    bool has_waiters() const { return !waiting_.empty(); }

private:
    struct Waiter {
        Duration lease;
        Time give_up_at;
        std::function<void(bool)> then;
    };

    Time now() const { return context_.runtime.now(); }
    Duration window() const { return context_.options.grace - context_.options.grace / 16; }
    bool needs_confirming() const { return ask_deciders_ != nullptr; }
    bool holds_outlast_failover() const;
    void update();
    void ask_again();
    void fail_waiters(Time due_by);

    Context& context_;
    const Task ask_deciders_;
    const Task ask_master_;
    Timer timer_;
    std::shared_ptr<Life> life_;

    Time confirmed_at_ = Time::min();
    Time decided_at_ = Time::min();
    Time next_question_ = Time::min();  // Of `keep_fresh`.
    std::int64_t replicas_ = -1;        // See `LifeReport::known_replicas`.
    Time marked_at_ = never;            // When the master had written up to `marked_offset_`.
    std::int64_t marked_offset_ = 0;

    std::vector<Waiter> waiting_;
};

}  // namespace redlock::detail
