#include "lease/share/gathering.hpp"

namespace redlock::detail {
namespace {

using State = QueueEntry::State;

void withdraw(QueueEntry& entry) {
    if (entry.state == State::queued) entry.queue->refuse(entry, {});
    entry.state = State::unused;
}

}  // namespace

// One past the last name to try now.
std::size_t Gathering::end_of_tries(std::size_t held) const {
    const std::size_t all = caller_.specs.size();
    // On different servers, two tries could each win some names and both fail. The first settles
    // it.
    if (held == 0 && caller_.patience.overdue && deployment_.enforces_slots()) return 1;
    // Taking later names for a moment makes them look busy, so those behind a busy one are spared.
    if (held < were_busy_) return std::min(were_busy_, all);
    // Trying all the rest after each of many busy names would take the square of their number.
    return wasted_ > 2 * all ? std::min(all, 2 * held - std::min(refused_at_, held)) : all;
}

void Gathering::ask(bool waits) {
    const Specs& specs = caller_.specs;
    if (asks_++ == 0 && specs.size() > 1) {
        const Queues::BusySet earlier = queues_.busy_set(specs);
        if (earlier.first_key == specs.front()->key_hash) were_busy_ = earlier.names;
    }
    const std::size_t held = caller_.gathered->holds.size();
    const std::size_t end = waits ? held + 1 : end_of_tries(held);
    if (end <= held + 1) return queues_.enter(specs[held], awaited_);
    for (std::size_t i = held; i < end; ++i)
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
        refused_at_ = lease.holds.size();
        if (caller_.specs.size() > 1 && !next.failure)
            queues_.busy_set(caller_.specs) = {caller_.specs.front()->key_hash, refused_at_ + 1};
        if (!trying || patience.overdue || (next.failure && next.failure->fatal())) {
            failure = std::move(next.failure);
            return Progress::refused;
        }
        wasted_ += tries_.size();
        stop();
    }
    awaited_.state = State::unused;
    if (were_busy_ > 0 && lease.holds.size() >= were_busy_ && wasted_ == 0)
        queues_.busy_set(caller_.specs) = {};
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
