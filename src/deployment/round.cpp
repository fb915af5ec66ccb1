#include "deployment/round.hpp"

#include <algorithm>

namespace redlock::detail {
namespace {

// The waits grow with the time the round has taken so far; these are for fast networks, where
// scheduling, not distance, makes a server late.
constexpr Duration least_brief_wait = 300us;
constexpr Duration least_patient_wait = 50ms;
constexpr Duration least_thorough_wait = 500ms;

}  // namespace

Round::Round(Deployment& deployment, std::uint16_t slot, Judge judge, Decided decided)
    : deployment_{deployment},
      slot_{slot},
      judge_{judge},
      decided_{std::move(decided)},
      started_{deployment.context().runtime.now()},
      votes_(deployment.size()),
      wait_timer_{Timer::calling<&Round::decide>(deployment.context().runtime, this)} {}

void Round::ask(std::size_t server, RequestPtr request) {
    deployment_.route(server).send(std::move(request),
                                   [self = shared_from_this(), server](Outcome outcome) {
                                       self->record(server, self->read(std::move(outcome)));
                                   });
}

Vote Round::read(Outcome outcome) const {
    const Duration guard = deployment_.restart_guard();
    const Time server_started = outcome.server_started;
    Vote vote = read_vote(std::move(outcome));
    // A forgotten lease may last a whole guard by its holder's clock, which may be 1% slow.
    vote.young = guard > 0s && server_started > started_ - guard - guard / 99;
    vote.started_in_round = guard > 0s && server_started > started_;
    return vote;
}

void Round::record(std::size_t server, Vote vote) {
    votes_[server] = std::move(vote);
    if (!decided_) return;
    const Verdict::Wait wait = judge_(votes_).wait;
    if (wait == Verdict::Wait::no_longer) return decide();
    if (wait == Verdict::Wait::fully) return wait_timer_.cancel();
    wait_timer_.set(end_of_wait(wait));
}

Time Round::end_of_wait(Verdict::Wait wait) const {
    const Time now = deployment_.context().runtime.now();
    const Duration elapsed = now - started_;
    const Duration least =
        wait == Verdict::Wait::thoroughly ? least_thorough_wait : least_patient_wait;
    Time end = now;
    for (std::size_t server = 0; server < votes_.size(); ++server) {
        const Node* node = deployment_.route(server).node_for(slot_);
        if (votes_[server].say != Vote::Say::pending || node == nullptr) continue;
        // Counted from the server's last sign of life, so one that is frozen soon costs nothing.
        Time limit = std::min(node->link().silent_since(), now) + 2 * elapsed + least;
        // Wait longer for a server that has never answered: it may turn out to be another one under
        // a second name, which callers must be told.
        if (wait == Verdict::Wait::briefly && !node->link().untried()) {
            limit = std::min(limit, now + elapsed / 4 + least_brief_wait);
        }
        end = std::max(end, limit);
    }
    return end;
}

void Round::decide() {
    wait_timer_.cancel();
    std::exchange(decided_, nullptr)(judge_(votes_).result, *this);
}

}  // namespace redlock::detail
