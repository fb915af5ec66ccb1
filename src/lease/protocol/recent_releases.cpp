#include "lease/protocol/recent_releases.hpp"

#include "lease/protocol/owner_record.hpp"

namespace redlock::detail {
namespace {

constexpr std::size_t most_entries = 1024;

}  // namespace

void RecentReleases::add(const std::shared_ptr<OwnerRecord>& record) {
    const Duration grace = deployment_.context().options.grace;
    if (grace == 0s) return;
    // A repeated release also removes the holders before it, unless they could share the lock.
    const LockSpec& spec = *record->spec();
    const std::size_t key =
        spec.has_many_holders() ? std::hash<std::shared_ptr<OwnerRecord>>{}(record) : spec.key_hash;

    Entry& entry = entries_[key];
    entry.key = key;
    entry.released_at = deployment_.context().runtime.now();
    entry.record = record;
    oldest_first_.push_back(entry);
    // A client works with a replaced master for less than a grace, so older ones reached the
    // replica.
    while (entries_.size() > most_entries ||
           oldest_first_.front().released_at + 2 * grace < entry.released_at) {
        entries_.erase(std::size_t{oldest_first_.front().key});
    }
}

bool RecentReleases::any() {
    const Time now = deployment_.context().runtime.now();
    for (const Entry& entry : oldest_first_) {
        if (now >= entry.record->expires_at()) entries_.erase(std::size_t{entry.key});
    }
    return !entries_.empty();
}

void RecentReleases::repeat_behind(const Gate& gate) {
    if (gate.has_evicted() || !any()) return;
    for (const Entry& entry : oldest_first_) {
        OwnerRecord& record = *entry.record;
        for (std::size_t server = 0; server < deployment_.size(); ++server) {
            if (deployment_.gate(server, record.spec()->slot) == &gate)
                record.repeat_release(server, entry.released_at);
        }
    }
}

}  // namespace redlock::detail
