#include "deployment/tenure.hpp"

#include <algorithm>

namespace redlock::detail {
namespace {

/// How often to ask for confirmation of the master, while replies wait for it.
constexpr Duration question_interval = 200ms;

/// Removes the items that are not to be kept, and returns them in their order.
template <class Item, class Keep>
std::vector<Item> take_unless(std::vector<Item>& items, Keep keep) {
    const auto rest = std::stable_partition(items.begin(), items.end(), keep);
    std::vector<Item> taken{std::make_move_iterator(rest), std::make_move_iterator(items.end())};
    items.erase(rest, items.end());
    return taken;
}

}  // namespace

Tenure::Tenure(Context& context, Task ask_deciders, Task ask_master)
    : context_{context},
      ask_deciders_{context.options.grace > 0s ? std::move(ask_deciders) : nullptr},
      ask_master_{std::move(ask_master)},
      timer_{Timer::calling<&Tenure::ask_again>(context.runtime, this)} {
    begin_life(false);
}

void Tenure::begin_life(bool same_process) {
    life_ = std::make_shared<Life>();
    marked_at_ = never;
    if (!same_process) {
        confirmed_at_ = decided_at_ = Time::min();
        replicas_ = -1;
        fail_waiters(never);
    }
    update();
}

void Tenure::confirm(Time as_of) {
    decided_at_ = std::max(decided_at_, as_of);
    confirmed_at_ = std::max(confirmed_at_, as_of);
    update();
}

// A failover may promote any replica, so a write is safe only once all of them have it.
void Tenure::note_replicas(Time asked, const LifeReport& report) {
    replicas_ = report.known_replicas;
    if (replicas_ <= 0 || report.replicas < replicas_) return update();

    const bool reached_mark = marked_at_ != never && report.least_replica_offset >= marked_offset_;
    if (reached_mark) life_->replicated_before = marked_at_;
    if (report.least_replica_offset >= report.offset) life_->replicated_before = asked;
    if (reached_mark || marked_at_ == never) {
        marked_at_ = asked;
        marked_offset_ = report.offset;
    }
    confirmed_at_ = std::max(confirmed_at_, asked - report.longest_replica_silence);
    update();
}

// With no replica, nothing can take the master's place. If each write waits for all the replicas,
// whichever does has the hold. Only a holder's heartbeat keeps their number fresh, so a new grant
// does not rest on it.
bool Tenure::holds_outlast_failover() const {
    if (replicas_ == 0) return decided_at_ != Time::min();
    return replicas_ > 0 && context_.options.min_replicas >= replicas_;
}

void Tenure::update() {
    const bool lapses = needs_confirming() && !holds_outlast_failover();
    life_->sure_until = lapses ? confirmed_at_ + window() : never;
    const auto still_unsure = [this](const Waiter& waiter) { return !sure(waiter.lease); };
    for (const Waiter& waiter : take_unless(waiting_, still_unsure)) waiter.then(true);
}

// A holder that has moved to the new master leaves a key on the old one, with at least half a lease
// to run. So a grant needs a confirmation newer than that, or the old master could grant the lock
// again when the key expires.
bool Tenure::sure(Duration lease) const {
    if (!needs_confirming() || (lease == existing_hold && holds_outlast_failover())) return true;
    const Duration interval = heartbeat_interval(context_.options.grace);
    return now() < confirmed_at_ + std::clamp(lease / 2, interval + interval / 4, window());
}

void Tenure::keep_fresh() {
    if (!needs_confirming()) return;
    const Duration interval = heartbeat_interval(context_.options.grace);
    if (confirmed_at_ >= now() - interval - interval / 8 || now() < next_question_) return;
    next_question_ = now() + question_interval;
    ask_deciders_();
}

void Tenure::ask_deciders() {
    if (needs_confirming()) ask_deciders_();
}

void Tenure::when_sure(Duration lease, std::function<void(bool)> then) {
    if (sure(lease)) return then(true);
    waiting_.push_back({lease, now() + context_.options.connect_timeout, std::move(then)});
    if (waiting_.size() > 1) return;
    timer_.set(now() + question_interval);
    ask_deciders_();
}

void Tenure::ask_again() {
    fail_waiters(now());
    if (waiting_.empty()) return;
    timer_.set(now() + question_interval);
    ask_deciders_();
    ask_master_();
}

// The waiters are told from a task, since the caller may be halfway through a change of master.
void Tenure::fail_waiters(Time due_by) {
    const auto has_time = [due_by](const Waiter& waiter) { return waiter.give_up_at > due_by; };
    std::vector<Waiter> failed = take_unless(waiting_, has_time);
    if (failed.empty()) return;
    context_.runtime.after(0s, [all = std::move(failed)] {
        for (const Waiter& waiter : all) waiter.then(false);
    });
}

}  // namespace redlock::detail
