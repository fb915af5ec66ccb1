#include "lease/hold/holds.hpp"

namespace redlock::detail {
namespace {

/// Changes of a level within this time cost one command together.
constexpr Duration level_delay = 20ms;

/// A handler for the releases of `count` names, which tells `done` the worst news after the last.
OwnerRecord::Released after_all_releases(std::size_t count, OwnerRecord::Released done) {
    const auto so_far =
        std::make_shared<std::pair<std::size_t, ReleaseStatus>>(count, ReleaseStatus::released);
    return [so_far, tell = std::move(done)](ReleaseStatus status) {
        auto& [left, worst] = *so_far;
        if (worst != ReleaseStatus::lost && status != ReleaseStatus::released) worst = status;
        if (--left == 0) tell(worst);
    };
}

}  // namespace

Holds::Holds(Session& session, std::shared_ptr<LeaseCommons> commons)
    : session_{session}, commons_{std::move(commons)} {}

LeasePtr Holds::make_lease(SpecPtr first) const {
    return std::make_shared<LeaseState>(std::move(first), commons_);
}

std::shared_ptr<Hold> Holds::add(const Grant& grant) {
    auto hold = std::make_shared<Hold>(grant, events_);
    holds_.push_back(*hold);
    heartbeat_.start();
    return hold;
}

void Holds::release(LeaseState& lease, OwnerRecord::Released done) {
    const Time now = session_.now();
    const bool held = lease.held(now);
    if (!held && !lease.holds.empty()) lose_lease(lease, "its time ran out", events_);
    lease.end();
    tokens_.withdraw(lease);

    const bool seen = lease.granted_at != never;
    if (seen || done) {
        done = [this, now, seen, held, whole = lease.shared_from_this(),
                tell = std::move(done)](ReleaseStatus answer) {
            const ReleaseStatus status = held ? answer : ReleaseStatus::lost;
            if (seen && status == ReleaseStatus::lost) {
                lose_lease(*whole,
                           "its key was deleted, or had expired, by the time of its release",
                           events_);
            }
            if (seen) events_.release(*whole, now, status);
            if (tell) tell(status);
        };
        if (lease.holds.size() > 1) done = after_all_releases(lease.holds.size(), std::move(done));
    }
    const auto holds = std::exchange(lease.holds, {});
    for (const auto& hold : holds) {
        if (lease.spec->is_job())
            hold->end_run(lease.undone || lease.level() == 0, held || !lease.loss_known);
        hold->end_use(hold == holds.back() ? std::exchange(done, nullptr) : done);
    }
}

void Holds::release_in_background(LeaseState& lease, OwnerRecord::Released done) {
    auto& latest = session_.releases.in_background;
    const auto pending = std::make_shared<BackgroundRelease>();
    std::vector<std::size_t> hashes;
    for (const auto& hold : lease.holds)
        latest[hashes.emplace_back(hold->spec().key_hash)] = pending;
    release(lease,
            [&latest, pending, keys = std::move(hashes), tell = std::move(done)](auto status) {
                for (const std::size_t hash : keys) {
                    const auto found = latest.find(hash);
                    if (found != latest.end() && found->second == pending) latest.erase(found);
                }
                pending->answered = true;
                for (const Task& follower : std::exchange(pending->followers, {})) follower();
                if (tell) tell(status);
            });
}

void Holds::extend(LeaseState& lease, Duration duration, Hold::Confirmed done) const {
    if (!lease.held(session_.now())) return done(false, std::nullopt);
    const auto on_all = [this, whole = lease.shared_from_this(),
                         tell = std::move(done)](const auto& failure) {
        const bool held = whole->held(session_.now());
        tell(held && !failure, held ? failure : std::nullopt);
    };
    const Hold::Confirmed on_extended = after_all(lease.holds.size(), on_all);
    for (const auto& hold : lease.holds) hold->extend(duration, on_extended);
}

void Holds::publish_level(const LeaseState& lease) const {
    for (const auto& hold : lease.holds) hold->check_by(session_.now() + level_delay);
}

void Holds::leave_to_expire(LeaseState& lease, const char* cause) noexcept {
    lose_lease(lease, cause, events_);
    lease.holds.clear();
    events_.release(lease, session_.now(), ReleaseStatus::lost);
}

void Holds::leave_for_takeover(LeaseState& lease) {
    lease.end();
    tokens_.leave_for_takeover(lease);
    const auto holds = std::exchange(lease.holds, {});
    for (const auto& hold : holds) hold->stop();
    events_.release(lease, session_.now(), ReleaseStatus::released);
    // The successor should have a whole lease in which to come.
    for (const auto& hold : holds) hold->record()->leave_for_takeover(hold->renews());
}

void Holds::recover() noexcept {
    List<Hold> unseen;
    while (!holds_.empty()) unseen.push_back(holds_.front());
    while (!unseen.empty()) {
        Hold& hold = unseen.front();
        holds_.push_back(hold);
        hold.recover();
    }
    try {
        heartbeat_.start();
    } catch (const std::bad_alloc&) {
        // The next hold starts it.
    }
}

}  // namespace redlock::detail
