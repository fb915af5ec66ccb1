#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "deployment/deployment.hpp"
#include "lease/keys.hpp"
#include "lease/line.hpp"

namespace redlock::detail {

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
    void release(LeaseState& lease, Stake::Released done);
    void extend(LeaseState& lease, Duration duration, Hold::Confirmed done);
    /// Ends a lease and tells its holder. Its keys stay until they expire or it is released.
    void lose(LeaseState& lease, const char* cause);
    /// The same for a lease that nobody will release.
    void forsake(LeaseState& lease, const char* cause);
    /// Lets the servers know soon that the depth of a recursive lock has changed.
    void publish_depth(const LeaseState& lease);

    /// Whether the claim's pool has its name now.
    bool is_pooled(const Claim& claim) const;

    void close();
    bool closed() const { return closed_; }
    static Failure closing() { return {Errc::cancelled, "the client was closed"}; }
    /// Calls `done` once no release is unconfirmed.
    void when_drained(Task done);

    // For the engine's parts.

    Deployment& deployment() const { return deployment_; }
    Runtime& runtime() const { return deployment_.site().runtime; }
    const ClientOptions& options() const { return deployment_.site().options; }
    const Identity& identity() const { return identity_; }
    std::uint64_t next_serial() { return ++serial_; }
    std::string channel_for(const Claim& claim) const;

    LeasePtr make_lease(ClaimPtr first) const;
    Line& line_for(const ClaimPtr& claim, bool at_once);
    void remove_line(Line& line, Line::Siblings& siblings);
    /// Returns the id under which it is woken.
    std::string add_waiter(Acquisition& waiter);
    void remove_waiter(const std::string& id) { waiters_.erase(id); }
    void add_hold(Hold& hold);
    void remove_hold(const Hold& hold);
    void release_started() { ++releases_; }
    void release_ended();

    /// Returns the request's id.
    std::uint64_t report_request(const Claim& claim) const;
    void report_result(const LeaseState& lease, Time asked, const std::optional<Failure>& failure);
    void report_renewal(const Claim& claim, const LeaseState* user, Time sent,
                        const std::optional<Failure>& failure);

private:
    void on_message(const std::string& channel, const std::string& message);
    Event event_for(EventType type, const Claim& claim, const LeaseState* lease, Time since) const;

    Deployment& deployment_;
    const Identity identity_;
    const std::shared_ptr<Notifier> notifier_;
    std::unordered_map<std::string, Line::Siblings> lines_;  // By key.
    std::unordered_map<std::string, Acquisition*> waiters_;
    std::deque<Hold*> holds_;  // The active ones, each at its `index`.
    std::uint64_t serial_ = 0;
    std::size_t releases_ = 0;
    Task on_drained_;
    bool closed_ = false;
};

}  // namespace redlock::detail
