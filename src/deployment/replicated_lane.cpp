#include "deployment/replicated_lane.hpp"

namespace redlock::detail {
namespace {

/// Each holds the connection up for a round trip to the replicas.
constexpr unsigned most_waits = 3;

}  // namespace

ReplicatedLane::ReplicatedLane(Runtime& runtime, const Dialling& dialling, int replicas)
    : runtime_{runtime}, connection_{runtime, dialling}, replicas_{replicas} {
    // The timeout of WAIT. Zero would mean for ever, and the reply must come before the
    // connection's own timeout.
    const auto timeout = std::chrono::ceil<Millis>(dialling.command_timeout / 2);
    wait_ = command({"WAIT", std::to_string(replicas), std::to_string(timeout.count())});
}

void ReplicatedLane::send(RequestPtr request, Handler handler, bool asking, ScriptAs form) {
    auto on_reply = [this, tell = std::move(handler)](Outcome outcome) mutable {
        if (outcome.failure || outcome.reply.status() <= 0) return tell(std::move(outcome));
        unconfirmed_.emplace_back(std::move(tell), std::move(outcome));
        runtime_.mark(*this);
    };
    connection_.send(std::move(request), std::move(on_reply), asking, form);
    uncovered_ = true;
    runtime_.mark(*this);
}

// A script that had to be sent again is answered after its WAIT, and gets another. If the link
// fails, so does a WAIT that is under way, and with it all that is unconfirmed.
void ReplicatedLane::settle() {
    const bool needed = !unconfirmed_.empty() && waits_ == 0;
    // On a new link, WAIT would vouch for writes that it knows nothing of.
    if (needed && !connection_.ready()) {
        ++waits_;
        return on_confirmed({{}, connection_.last_failure()});
    }
    if (!needed && (!uncovered_ || lagging_ || waits_ == most_waits || !connection_.ready()))
        return;
    uncovered_ = false;
    ++waits_;
    connection_.send(wait_, [this](Outcome wait) { on_confirmed(std::move(wait)); });
}

void ReplicatedLane::on_confirmed(Outcome wait) {
    --waits_;
    auto batch = std::exchange(unconfirmed_, {});
    if (!wait.failure && wait.reply.integer < replicas_) {
        wait.failure = Failure{Errc::unavailable,
                               "Redis at " + connection_.endpoint().label() + ": " +
                                   std::to_string(wait.reply.integer) + " of the " +
                                   std::to_string(replicas_) +
                                   " replicas that min_replicas asks for confirmed; check them"};
    }
    if (wait.failure) wait.failure->effect = Effect::applied;
    lagging_ = wait.failure.has_value();
    uncovered_ = uncovered_ && connection_.has_commands();
    runtime_.mark(*this);
    for (auto& [handler, outcome] : batch) {
        handler(wait.failure ? Outcome{{}, wait.failure} : std::move(outcome));
    }
}

}  // namespace redlock::detail
