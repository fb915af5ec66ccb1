#include "lease/share/queues.hpp"

#include <tuple>

namespace redlock::detail {

// Every option that shapes a hold, or the wait for it, is here, so that no caller gets another's.
bool Queues::Key::precedes(const Key& other) const {
    if (spec == other.spec && spec != nullptr) return private_id < other.private_id;
    if (const int order = key.compare(other.key); order != 0) return order < 0;
    if (spec == nullptr || other.spec == nullptr) return other.spec != nullptr;
    const auto terms = [](const Key& of) {
        const LockOptions& o = of.spec->options;
        return std::make_tuple(!of.spec->pool, of.private_id, of.spec->pool.get(), of.spec->kind,
                               std::string_view{of.spec->rule()}, of.spec->part, o.fair, o.lease,
                               o.auto_renew, o.max_renewals, o.wait, o.retry_delay,
                               o.max_retry_delay, std::string_view{o.note});
    };
    return terms(*this) < terms(other);
}

std::pair<LocalQueue&, bool> Queues::queue_at(const Key& key, const SpecPtr& spec) {
    const auto [found, added] = members_.try_emplace(key, *this, spec, key.private_id == 0);
    Member& member = found->second;
    member.key = &found->first;
    if (added) by_id_[member.queue.id()] = &member.queue;
    return {member.queue, added};
}

void Queues::enter(const SpecPtr& spec, QueueEntry& entry) {
    Key key{spec->key_hash, spec->key, spec.get()};
    has_pools_ = has_pools_ || spec->pool;
    if (!entry.ahead) {
        const auto [queue, added] = queue_at(key, spec);
        // A pool that has the name has no rival here, or it would have been asked already.
        if (has_pools_ && !queue.passing().in_pool()) ask_pools(spec->key, &queue);
        if (added || !entry.caller.patience.overdue || queue.serves_at_once())
            return queue.enter(entry);
    } else if (has_pools_) {
        ask_pools(spec->key);
    }
    key.private_id = session_.next_serial();
    queue_at(key, spec).first.enter(entry);
}

void Queues::settle(Member& member) {
    LocalQueue& queue = member.queue;
    const LockSpec& spec = queue.spec();
    bool contested = false;
    if (spec.pool && queue.is_asking()) {
        auto next = members_.lower_bound({spec.key_hash, spec.key});
        for (; next != members_.end() && next->first.key == spec.key; ++next) {
            contested = contested || (&next->second != &member && next->second.queue.has_callers());
        }
    }
    if (queue.settle(contested)) return;
    by_id_.erase(queue.id());
    members_.erase(members_.find(*member.key));
}

LocalQueue* Queues::find(const Place& place) {
    const auto found = by_id_.find(place.queue);
    return found == by_id_.end() ? nullptr : found->second;
}

bool Queues::is_pooled(const LockSpec& spec) {
    const auto found = members_.find({spec.key_hash, spec.key, &spec});
    return found != members_.end() && found->second.queue.passing().in_pool();
}

void Queues::ask_pools(std::string_view key, const LocalQueue* except) {
    auto next = members_.lower_bound({std::hash<std::string_view>{}(key), key});
    for (; next != members_.end() && next->first.key == key; ++next) {
        if (!next->first.spec->pool || next->first.private_id != 0) return;
        if (&next->second.queue != except) next->second.queue.passing().leave_pool();
    }
}

void Queues::mark_all() {
    for (auto& [key, member] : members_) session_.runtime().mark(member);
}

void Queues::clear_each() {
    for (auto& [key, member] : members_) member.queue.clear();
}

void Queues::destroy_all() noexcept {
    by_id_.clear();
    members_.clear();
}

}  // namespace redlock::detail
