#include "lease/share/gathering.hpp"

namespace redlock::detail {
namespace {

using State = QueueEntry::State;

void withdraw(QueueEntry& entry) {
    if (entry.state == State::queued) entry.queue->refuse(entry, {});
    entry.state = State::unused;
}

}  // namespace

// To take later names for a moment makes them look busy to others, so a set that was refused is
// next asked for in turn, up to its busy name. Where names are on different servers, two tries
// could each win some and both fail, so the first name settles that.
std::size_t Gathering::names_in_turn() const {
    const Queues::BusySet& busy = queues_.busy_set(caller_.specs);
    const bool may_tie = caller_.patience.overdue && deployment_.enforces_slots();
    return std::max<std::size_t>(busy.first_key == caller_.specs.front()->key_hash ? busy.names : 0,
                                 may_tie ? 1 : 0);
}

void Gathering::ask(bool waits) {
    ++asks_;
    const Specs& specs = caller_.specs;
    const std::size_t held = caller_.gathered->holds.size();
    // Trying all the rest after each of many busy names would take the square of their number.
    const bool alone = waits || held + 1 == specs.size() || wasted_ > 2 * specs.size();
    if (alone || held < names_in_turn()) return queues_.enter(specs[held], awaited_);
    for (std::size_t i = held; i < specs.size(); ++i)
        queues_.enter(specs[i], tries_.emplace_back(caller_, true));
}

Source::Progress Gathering::advance(std::optional<Failure>& failure) {
    LeaseState& lease = *caller_.gathered;
    const Patience& patience = caller_.patience;
    for (; !tries_.empty() && tries_.front().hold && tries_.front().hold->active();
         tries_.pop_front()) {
        tries_.front().hold->lend_to(lease);
    }
    const bool trying = !tries_.empty();
    QueueEntry& next = trying ? tries_.front() : awaited_;
    if (next.state == State::queued) {
        if (!trying || !patience.overdue || !patience.ends_at_deadline || patience.wait <= 0s)
            return Progress::pending;
        failure = caller_.unanswered();
        return Progress::refused;
    }
    if (trying || next.state == State::refused) {
        if (caller_.specs.size() > 1 && !next.failure) remember_busy(lease.holds.size() + 1);
        if (!trying || patience.overdue || (next.failure && next.failure->fatal())) {
            failure = std::move(next.failure);
            return Progress::refused;
        }
        wasted_ += tries_.size();
        stop();
    }
    awaited_.state = State::unused;
    if (lease.holds.size() == caller_.specs.size() && caller_.specs.size() > 1 && wasted_ == 0)
        remember_busy(0);
    // The ticket starts over if an earlier name was lost during the wait.
    if (lease.holds.size() == caller_.specs.size() || lease.deadline() == Time::min())
        return Progress::complete;
    ask(trying);
    return Progress::pending;
}

void Gathering::on_deadline() {
    if (awaited_.state == State::queued) awaited_.queue->on_deadline(awaited_);
}

void Gathering::claim_turn() {
    if (awaited_.state == State::queued) awaited_.queue->claim_turn(awaited_);
}

void Gathering::stop() {
    release_tries();
    withdraw(awaited_);
    for (; !tries_.empty(); tries_.pop_front()) withdraw(tries_.front());
}

void Gathering::release_tries() {
    for (const QueueEntry& entry : tries_) {
        if (entry.hold && entry.hold->active()) entry.hold->release(nullptr);
    }
}

void Gathering::forget() noexcept {
    awaited_.state = State::unused;
    awaited_.Link<LocalQueue>::unlink();
    awaited_.Link<Overdue>::unlink();
    tries_.clear();
}

}  // namespace redlock::detail
