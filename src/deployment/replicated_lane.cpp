#include "deployment/replicated_lane.hpp"

#include <algorithm>
#include <iterator>

namespace redlock::detail {

ReplicatedLane::ReplicatedLane(Runtime& runtime, const Dialling& dialling, int replicas)
    : connection_{runtime, dialling}, replicas_{replicas} {
    // The timeout of WAIT. Zero would mean for ever, and the reply must come before the
    // connection's own timeout.
    const auto timeout = std::chrono::ceil<Millis>(dialling.command_timeout / 2);
    wait_ = command({"WAIT", std::to_string(replicas), std::to_string(timeout.count())});
}

void ReplicatedLane::send(RequestPtr request, Handler handler, bool asking, ScriptAs form) {
    auto on_reply = [this, tell = std::move(handler)](Outcome outcome) mutable {
        if (outcome.failure || outcome.reply.status() <= 0) return tell(std::move(outcome));
        next_.emplace_back(std::move(tell), std::move(outcome));
        confirm();
    };
    connection_.send(std::move(request), std::move(on_reply), asking, form);
}

// Only ever called on a reply, so the WAIT goes down the link that the writes did.
void ReplicatedLane::confirm() {
    if (!confirming_.empty() || next_.empty()) return;
    confirming_.swap(next_);
    connection_.send(wait_, [this](Outcome wait) { on_confirmed(std::move(wait)); });
}

void ReplicatedLane::on_confirmed(Outcome wait) {
    Batch batch = std::exchange(confirming_, {});
    if (wait.failure) {
        // Fail the next batch too: WAIT on a new connection would not cover its writes.
        std::move(next_.begin(), next_.end(), std::back_inserter(batch));
        next_.clear();
    } else if (wait.reply.integer < replicas_) {
        wait.failure = Failure{Errc::unavailable,
                               "Redis at " + connection_.endpoint().label() + ": " +
                                   std::to_string(wait.reply.integer) + " of the " +
                                   std::to_string(replicas_) +
                                   " replicas that min_replicas asks for confirmed; check them"};
    }
    if (wait.failure) wait.failure->effect = Effect::applied;
    confirm();
    for (auto& [handler, outcome] : batch) {
        handler(wait.failure ? Outcome{{}, wait.failure} : std::move(outcome));
    }
}

}  // namespace redlock::detail
