#pragma once

#include <list>
#include <map>
#include <string>

#include <redlock/once_per_period.hpp>

#include "locks/kinds.hpp"
#include "verification/sim/process.hpp"

namespace redlock::sim {

/// A hold that its holder has left to a successor.
struct Bequest {
    std::uint64_t token;
    /// A call must get it: nothing fails, it has time, and no rivals can split it.
    bool sure;
    std::size_t calls_left;
    bool taken = false;
    /// For a downgrade: the writer, to be released afterwards.
    std::shared_ptr<OwnerRecord> writer{};
};

/// What a lease asks for, and with whom it may overlap.
struct Want {
    std::string label{};
    Specs specs{};
    /// Leases overlap only if they have the same one, and then their weights add up to at most the
    /// largest of their capacities.
    std::string share{};
    std::size_t capacity = 1;
    /// Set for a lock that runs a job once.
    std::optional<OnCrash> on_crash{};
    /// Set if that job is remembered for a time, and has no periods.
    std::optional<Duration> memory{};
    /// Set if its holder may leave the hold to a successor, who then wants this.
    std::shared_ptr<const Want> next{};
    /// Set for that successor.
    std::shared_ptr<Bequest> bequest{};
    Predecessors predecessors{};

    std::size_t weight() const {
        const PermitSettings* const permits = permits_of(*specs.front());
        return permits != nullptr ? permits->weight : 1;
    }
};

/// A lease in a user's hands.
struct Holding {
    std::string user;
    const Process& process;
    const Want& want;
    LeasePtr lease;
    Time deadline = lease->deadline();
    bool ended = false;
    int loss_callbacks = 0;

    /// Unlike `LeaseState::held`, asking changes nothing, and so cannot hide a lease's return.
    bool valid() const { return process.now() < lease->deadline(); }
};

/// Watches every lease of a run, by the true time that no client knows.
class Checker {
public:
    explicit Checker(World& world) : world_{world} {}

    /// The result lasts until `on_releasing`.
    Holding& on_granted(Holding granted);
    void on_releasing(const Holding& holding);
    /// The job of this period, or with no periods, counts as done as from `since`.
    void on_job_done(const Want& want, std::int64_t period, Duration since);
    void on_found_done(const std::string& user) const;
    void on_abandoning(const Holding& run);
    /// For after each event.
    void check_losses();

    /// Redis has forgotten keys, which may have lasted until `end`. So long, a job may run again.
    /// With `no_grace`, neither overlaps nor the order of grants are judged.
    void forget_until(Duration end, bool no_grace);
    bool forgetful() const { return world_.now() < forgetful_until_; }
    bool excused() const { return world_.now() < excused_until_; }
    const std::list<Holding>& holdings() const { return holdings_; }

private:
    void check_exclusion(const Holding& newcomer, const std::string& key);
    void check_token(const Holding& newcomer, const std::string& key);
    void check_succession(const Holding& newcomer);
    void check_run(const Holding& newcomer);

    World& world_;
    std::list<Holding> holdings_;
    std::map<std::string, std::uint64_t> highest_tokens_;  // Of exclusive grants, by key.
    std::map<std::int64_t, Duration> done_until_;          // By period.
    std::map<std::int64_t, const LeaseState*> last_runs_;  // Likewise. Only ever compared.
    Duration forgetful_until_{};
    Duration excused_until_{};
};

}  // namespace redlock::sim
