#include "verification/sim/checker.hpp"

#include <algorithm>

#include "lease/protocol/timing.hpp"

namespace redlock::sim {
namespace {

bool covers(const Want& want, const std::string& key) {
    return std::any_of(want.specs.begin(), want.specs.end(),
                       [&key](const SpecPtr& spec) { return spec->key == key; });
}

}  // namespace

// A lease never comes back, so an overlap can only begin with a grant.
Holding& Checker::on_granted(Holding granted) {
    if (!granted.valid()) world_.fail("late grant: ", granted.user, " got a lease that is over");
    if (granted.want.bequest) check_succession(granted);
    for (const SpecPtr& spec : granted.want.specs) {
        check_exclusion(granted, spec->key);
        if (granted.want.share.empty()) check_token(granted, spec->key);
    }
    if (granted.want.on_crash) check_run(granted);
    return holdings_.emplace_back(std::move(granted));
}

void Checker::on_releasing(const Holding& holding) {
    holdings_.remove_if([&holding](const Holding& other) { return &other == &holding; });
}

void Checker::check_exclusion(const Holding& newcomer, const std::string& key) {
    if (excused()) return;
    const Want& want = newcomer.want;
    std::size_t units = want.weight();
    std::size_t capacity = want.capacity;
    for (const Holding& other : holdings_) {
        if (!other.valid() || !covers(other.want, key)) continue;
        if (want.share.empty() || want.share != other.want.share) {
            world_.fail("exclusion: ", newcomer.user, " and ", other.user, " both hold ", key);
        }
        units += other.want.weight();
        capacity = std::max(capacity, other.want.capacity);
    }
    if (units > capacity) world_.fail("permits: ", key, " has ", units, " out");
}

void Checker::check_token(const Holding& newcomer, const std::string& key) {
    std::uint64_t& highest = highest_tokens_[key];
    const std::uint64_t token = newcomer.lease->token;
    if (token <= highest && !excused()) {
        world_.fail("token order: ", newcomer.user, " got ", token, " for ", key, " after ",
                    highest);
    }
    highest = std::max(highest, token);
}

void Checker::check_succession(const Holding& newcomer) {
    Bequest& bequest = *newcomer.want.bequest;
    const bool taken = std::exchange(bequest.taken, true);
    // A late copy of the predecessor's own acquire can bring its hold back.
    if (world_.granted_late.count(newcomer.want.predecessors.front().owner) != 0) return;
    // So can a snapshot, once its successor has let go.
    if (taken && forgetful()) return;
    if (taken) world_.fail("succession: ", newcomer.user, " is the second to take over");
    if (excused()) return;
    if (newcomer.lease->token <= bequest.token)
        world_.fail("succession: ", newcomer.user, "'s token is no higher");
    for (const SpecPtr& spec : newcomer.want.specs) {
        if (highest_tokens_[spec->key] > bequest.token) {
            world_.fail("succession: another had ", spec->key, " before ", newcomer.user);
        }
    }
}

void Checker::check_run(const Holding& newcomer) {
    const std::int64_t period = newcomer.lease->seat;
    if (world_.now() < done_until_[period] && !forgetful()) {
        world_.fail("period: ", newcomer.user, " runs period ", period, " again");
    }
    done_until_.erase(period);
    last_runs_[period] = newcomer.lease.get();
}

void Checker::on_found_done(const std::string& user) const {
    if (last_runs_.empty())
        world_.fail("unrun job: ", user, " finds it done, but nobody had a run");
}

void Checker::on_job_done(const Want& want, std::int64_t period, Duration since) {
    done_until_[period] =
        want.memory ? since + *want.memory - drift_over(*want.memory) : Duration::max();
}

void Checker::on_abandoning(const Holding& run) {
    if (last_runs_[run.lease->seat] == run.lease.get()) done_until_.erase(run.lease->seat);
}

void Checker::check_losses() {
    for (Holding& holding : holdings_) {
        const bool valid = holding.valid();
        if (valid && holding.ended) world_.fail("final loss: ", holding.user, "'s lease is back");
        if (valid && holding.lease->deadline() < holding.deadline) {
            world_.fail("deadline: ", holding.user, "'s lease was shortened");
        }
        holding.ended = !valid;
        holding.deadline = holding.lease->deadline();
        if (holding.process.caught_up() && holding.loss_callbacks != (valid ? 0 : 1)) {
            world_.fail("loud loss: ", holding.user, "'s lease is ", valid ? "held" : "lost",
                        " and on_lost ran ", holding.loss_callbacks, " times");
        }
    }
}

void Checker::forget_until(Duration end, bool no_grace) {
    world_.note("keys may be forgotten until ", describe(end));
    forgetful_until_ = std::max(forgetful_until_, end);
    if (no_grace) excused_until_ = forgetful_until_;
}

}  // namespace redlock::sim
