#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "lease/share/local_queue.hpp"

namespace redlock::detail {

/// The local queues of a client. It makes each when it is first needed, and ends it.
class Queues {
public:
    Queues(Session& session, Holds& holds) : session_{session}, holds_{holds} {}

    void enter(const SpecPtr& spec, QueueEntry& entry);
    /// Null if that queue has ended.
    LocalQueue* find(const Place& place);
    /// Whether the spec's pool has its name now.
    bool is_pooled(const LockSpec& spec);
    /// Has this client's pools give a lock up, but for the queue `except`.
    void ask_pools(std::string_view key, const LocalQueue* except = nullptr);

    /// A set of names that was refused, and how many of them lead up to the busy one. It is only a
    /// hint, and may be another set's.
    struct BusySet {
        std::size_t first_key = 0;
        std::size_t names = 0;
    };
    BusySet& busy_set(const Specs& specs) {
        return busy_sets_[specs.front()->key_hash % busy_sets_.size()];
    }

    void mark_all();
    /// Releases what nobody uses.
    void clear_each();
    void destroy_all() noexcept;

private:
    /// Callers share a queue if their keys are equal. The queues of one lock are neighbours, those
    /// of pools first. With no spec, it is less than all of those.
    struct Key {
        std::size_t hash;
        std::string_view key;
        const LockSpec* spec = nullptr;
        std::uint64_t private_id = 0;

        bool operator<(const Key& other) const {
            return hash != other.hash ? hash < other.hash : precedes(other);
        }
        bool precedes(const Key& other) const;
    };
    struct Member;
    using Members = std::map<Key, Member>;
    struct Member final : Settling {
        Member(Queues& of, const SpecPtr& spec, bool shared)
            : all{of}, queue{of.session_, of.holds_, spec, *this, shared} {}
        void settle() override { all.settle(*this); }

        Queues& all;
        LocalQueue queue;
        const Key* key = nullptr;
    };

    std::pair<LocalQueue&, bool> queue_at(const Key& key, const SpecPtr& spec);
    void settle(Member& member);

    Session& session_;
    Holds& holds_;
    Members members_;
    std::unordered_map<std::uint64_t, LocalQueue*> by_id_;
    std::array<BusySet, 64> busy_sets_{};
    bool has_pools_ = false;
};

}  // namespace redlock::detail
