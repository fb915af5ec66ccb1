#include "lease/hold/heartbeat.hpp"

#include <unordered_set>

namespace redlock::detail {
namespace {

/// Behind a proxy, a beat renews so many holds in turn, since only a key leads to its server.
constexpr int holds_behind_proxy = 256;

}  // namespace

Heartbeat::Heartbeat(Deployment& deployment, List<Hold>& holds)
    : deployment_{deployment},
      holds_{holds},
      timer_{Timer::calling<&Heartbeat::on_timer>(runtime(), this)} {}

void Heartbeat::start() {
    if (next_beat_ == never) next_beat_ = runtime().now() + interval();
    timer_.set_by(next_beat_);
}

void Heartbeat::on_timer() {
    if (holds_.empty()) {
        next_beat_ = never;
        return;
    }
    const Time now = runtime().now();
    if (now > next_beat_ + 2 * interval()) patient_until_ = now + 3 * interval();
    const bool due = now >= next_beat_;
    if (due) next_beat_ = now + interval();
    timer_.set(next_beat_);
    if (due) beat();
    if (deployment_.fails_over() && now >= patient_until_) timer_.set_by(end_unsure_holds(now));
}

void Heartbeat::beat() {
    std::unordered_set<const Gate*> seen{nullptr};
    std::vector<Gate*> gates;
    for (Hold& hold : holds_) {
        for (std::size_t server = 0; server < deployment_.size(); ++server) {
            Gate* const gate = deployment_.gate(server, hold.spec().slot);
            if (seen.insert(gate).second) gates.push_back(gate);
        }
        if (!deployment_.is_cluster()) break;
        // Its slot may have moved, to a master that has given no cause for doubt.
        if (hold.record()->may_be_forgotten_by(0)) hold.check_by(runtime().now(), false);
    }
    bool behind_proxy = false;
    for (Gate* gate : gates) {
        const bool proxy = gate->checked() && gate->hides_servers();
        behind_proxy = behind_proxy || proxy;
        if (!proxy) gate->heartbeat();
    }
    if (behind_proxy) check_some_holds();
}

void Heartbeat::check_some_holds() {
    for (int count = 0; count < holds_behind_proxy; ++count) {
        Hold& hold = holds_.front();
        hold.check_by(runtime().now(), false);
        holds_.push_back(hold);
    }
}

Time Heartbeat::end_unsure_holds(Time now) {
    Time next = never;
    std::vector<std::shared_ptr<Hold>> unsure;  // One loss can end several holds.
    for (Hold& hold : holds_) {
        const Life* const life = hold.record()->life_on(0);
        if (life == nullptr) continue;
        if (now < life->sure_until) next = std::min(next, life->sure_until);
        if (now >= life->sure_until) unsure.push_back(hold.shared_from_this());
    }
    for (const auto& hold : unsure) {
        if (hold->active()) hold->fall_back_on_replicas();
    }
    return next;
}

void Heartbeat::check_holds_behind(const Gate& gate) {
    for (Hold& hold : holds_) {
        if (!deployment_.is_cluster() || deployment_.gate(0, hold.spec().slot) == &gate) {
            hold.on_doubt();
        }
    }
}

}  // namespace redlock::detail
