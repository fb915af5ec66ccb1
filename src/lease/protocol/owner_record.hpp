#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "deployment/round.hpp"
#include "lease/protocol/session.hpp"

namespace redlock::detail {

/// One owner id, and what it may have left on each server. It sees that all of that is removed,
/// even what a request still under way goes on to make.
///
///   state      leaves for   when
///   open       released     `release` or `withdraw`; the id is never put on a server again
class OwnerRecord : public std::enable_shared_from_this<OwnerRecord> {
public:
    using Released = std::function<void(ReleaseStatus)>;

    OwnerRecord(Session& session, SpecPtr spec);

    Session& session() const { return session_; }
    const SpecPtr& spec() const { return spec_; }
    std::string id() const;
    ScriptRequests requests() const;
    /// Whether the owner id tells other clients to ask for the name.
    bool pooled() const { return owner_.pooled; }
    bool released() const { return state_ == State::released; }
    std::int64_t seat() const { return owner_.seat; }

    /// Takes a fresh owner id, unless a server may have the present one.
    void rename(bool pooled, std::optional<std::int64_t> seat);
    /// Notes that `waiter` may be queued on every server.
    void note_place(std::string waiter);
    /// Notes whether a release may give the lock to this owner, unasked.
    void note_offer(bool standing) { offered_ = standing; }
    bool offered() const { return offered_; }
    /// Its release is only to wake the next waiter, and not to hand the lock over.
    void leave_gap() { leaves_gap_ = true; }

    /// Its release tells the servers that the hold was not used, whatever happened here.
    void leave_undone() { undone_ = true; }
    /// Its release records a job as done even on a server that lacks the hold.
    void finish_regardless() { finishes_ = true; }

    /// Until the hold is used, its release gives it back to this earlier owner, for so long.
    void give_back_to(std::string owner, Duration lease);
    void keep_from_earlier_owner() { give_back_.reset(); }

    /// In place of a release: leaves any place, and if asked renews the hold once for whoever takes
    /// it over. Nobody learns the result.
    void leave_for_takeover(bool renew);

    /// Sends a request that may take the lock, and gives its vote to `round`, if there is one.
    void put(std::size_t server, RequestPtr request, std::shared_ptr<Round> round);
    /// Notes that a server was seen to have the owner.
    void confirm(std::size_t server, const Vote& yes);
    bool is_on_every_server() const;
    /// The highest token that the hold may have given out.
    void note_token(std::uint64_t token) { token_ = token; }

    /// The life in which the server last confirmed the owner. Null if that is unknown.
    const Life* life_on(std::size_t server) const { return traces_[server].life.get(); }
    /// Whether the server has begun another life since.
    bool may_be_forgotten_by(std::size_t server) const;
    /// The reclaim for such a server.
    RequestPtr reclaim(std::size_t server, Duration duration, std::uint64_t level) const;
    /// Sends the release again, if the server has begun another life since it answered.
    void repeat_release(std::size_t server, Time released_at);
    /// Until when a server may have the owner, once it is released.
    Time expires_at() const { return give_up_at_; }

    /// Ends the hold and the place in the queue, and goes on trying in the background until
    /// `give_up_at`. The owner id is never used again. `done` may be empty, or be called at once.
    void release(bool used, Time give_up_at, Released done);
    /// The same for a failed attempt whose waiter stays in the queue.
    void withdraw(Time give_up_at, Released done);

private:
    enum class State : std::uint8_t { open, released };
    enum class Presence : std::uint8_t { none, possible, certain };

    struct Trace {
        Presence presence = Presence::none;
        bool queued = false;
        bool release_deferred = false;  // Until the request under way shows that one is needed.
        bool only_finishes = false;     // It lacks the hold, and is to record the job all the same.
        std::uint16_t puts_under_way = 0;
        std::uint16_t releases_under_way = 0;
        std::uint64_t stamp = 0;  // See reclaim.lua.
        LifePtr life{};
    };

    struct GiveBack {
        std::string owner;
        Duration lease;
    };

    void on_put(std::size_t server, const Vote& vote);
    void send_release(std::size_t server, std::shared_ptr<Round> round, unsigned tries,
                      bool may_have_run);
    RequestPtr release_request(std::size_t server) const;
    RequestPtr reclaiming_release(std::size_t server) const;
    void end_release(std::size_t server);
    bool may_reclaim(std::size_t server) const;
    bool needs_release(std::size_t server) const;

    Session& session_;
    const SpecPtr spec_;
    Owner owner_;
    std::unique_ptr<std::string> waiter_;  // Only once it has been queued.
    std::unique_ptr<GiveBack> give_back_;
    std::vector<Trace> traces_;
    Time give_up_at_ = never;  // Set by the release.
    std::uint64_t token_ = 0;  // Zero unless it has had a hold.
    State state_ = State::open;
    bool used_ = false;
    bool undone_ = false;
    bool finishes_ = false;
    bool offered_ = false;
    bool leaves_gap_ = false;
};

}  // namespace redlock::detail
