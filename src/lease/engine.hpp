#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "lease/events.hpp"
#include "lease/heartbeat.hpp"
#include "lease/local_queue.hpp"
#include "lease/recent_releases.hpp"

namespace redlock::detail {

/// A release that its caller does not wait for.
struct PendingRelease {
    /// Runs `task` once Redis has answered, or failed to.
    void then(Task task) { answered ? task() : followers.push_back(std::move(task)); }

    bool answered = false;
    std::vector<Task> followers;
};

/// Acquires, renews and releases the leases of one client, of every kind and on every deployment.
/// It never blocks, and like all that is built on a `Runtime` it is used by one thread at a time.
/// A `Ticket` is the way in.
class Engine {
public:
    Engine(Deployment& deployment, Identity identity, std::shared_ptr<Notifier> notifier);
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;

    // For holders. Each `done` may be called at once.

    /// Once for each lease, lost or not. `done` may be empty.
    void release(LeaseState& lease, OwnerRecord::Released done);
    /// The same for a caller who may ask for the lock again before `done`.
    void release_in_background(LeaseState& lease, OwnerRecord::Released done);
    /// How many releases Redis has yet to confirm, counted for each server.
    std::size_t unconfirmed_releases() const { return releases_; }
    void extend(LeaseState& lease, Duration duration, Hold::Confirmed done);
    /// Ends a lease and tells its holder. Its keys stay until they expire or it is released.
    void lose(LeaseState& lease, const char* cause) noexcept;
    /// The same for a lease that nobody will release.
    void forsake(LeaseState& lease, const char* cause) noexcept;
    /// In place of `release`, for a lease that is held: ends it here, and leaves its keys for a
    /// successor.
    void bequeath(LeaseState& lease);
    /// Lets the servers know soon that the depth of a recursive lock has changed.
    void publish_depth(const LeaseState& lease);

    /// Whether the spec's pool has its name now.
    bool is_pooled(const LockSpec& spec) const;
    /// Has this client's pools give a lock up, but for the queue `except`.
    void ask_pools(std::string_view key, const LocalQueue* except = nullptr);

    void close();
    bool closed() const { return closed_; }
    static Failure closing() { return {Errc::cancelled, "the client was closed"}; }
    /// Calls `done` once no release is unconfirmed.
    void when_drained(Task done);
    /// After a failed allocation, which may have left any part halfway through a change. Every
    /// ticket fails, and every request and queue is dropped. Leases go on.
    void recover() noexcept;

    // For the engine's parts.

    Deployment& deployment() const { return deployment_; }
    Runtime& runtime() const { return deployment_.context().runtime; }
    const ClientOptions& options() const { return deployment_.context().options; }
    const Identity& identity() const { return identity_; }
    const Events& events() const { return events_; }
    Switchboard& switchboard() { return switchboard_; }
    std::uint64_t next_serial() { return ++serial_; }
    std::string channel_for(const LockSpec& spec) const;

    LeasePtr make_lease(SpecPtr first) const;
    LocalQueue& queue_for(const SpecPtr& spec, bool at_once);
    bool has_other_callers(const LocalQueue& queue) const;
    void remove_queue(const LocalQueue& queue);
    /// Returns the id of a place, by which `wake_waiter` finds it.
    std::string add_waiter(LocalQueue& queue, std::uint64_t place);
    void wake_waiter(std::string_view id);
    /// The latest of the lock's background releases, while it is unanswered.
    std::shared_ptr<PendingRelease> pending_release(const LockSpec& spec) const;
    void add_ticket(Ticket& ticket) { tickets_.push_back(ticket); }
    void add_hold(Hold& hold) {
        holds_.push_back(hold);
        heartbeat_.start();
    }
    void remember_release(const std::shared_ptr<OwnerRecord>& record) {
        recent_releases_.add(record);
    }
    void release_started(std::size_t count = 1) { releases_ += count; }
    void release_ended();
    /// The server and the predecessor of each hold that is being given back.
    using GivingBack = std::multiset<std::pair<std::size_t, std::string>>;
    GivingBack& giving_back() { return giving_back_; }

private:
    /// Callers share a queue if their keys are equal. The queues of one lock are neighbours, those
    /// of pools first. With no spec, it is less than all of those.
    struct QueueKey {
        std::size_t hash;
        std::string_view key;
        const LockSpec* spec = nullptr;
        std::uint64_t private_id = 0;

        bool operator<(const QueueKey& other) const {
            return hash != other.hash ? hash < other.hash : precedes(other);
        }
        bool precedes(const QueueKey& other) const;
    };

    void on_message(const std::string& channel, const std::string& message);
    void on_hand_over(std::string_view message);
    LocalQueue* queue_of(const std::optional<Place>& place) const;
    void drop_requests() noexcept;

    Deployment& deployment_;
    const Identity identity_;
    const std::shared_ptr<Notifier> notifier_;
    const Events events_;
    Switchboard switchboard_;
    List<Ticket, Engine> tickets_;
    List<Hold> holds_;
    Heartbeat heartbeat_{deployment_, holds_};
    RecentReleases recent_releases_{deployment_};
    std::map<QueueKey, LocalQueue> queues_;
    std::unordered_map<std::uint64_t, LocalQueue*> waiters_;  // Those with a place, by id.
    std::unordered_map<std::size_t, std::shared_ptr<PendingRelease>>
        pending_;  // By the key's hash.
    GivingBack giving_back_;
    std::uint64_t serial_ = 0;
    std::size_t releases_ = 0;
    std::vector<Task> on_drained_;
    bool has_pools_ = false;
    bool closed_ = false;
};

}  // namespace redlock::detail
