#pragma once

#include <map>
#include <memory>

#include "lease/protocol/session.hpp"

namespace redlock::detail {

struct QueueEntry;

/// Keeps a place on Redis for each fair caller of a `LocalQueue` that is not asking for the lock
/// itself. One command at a time takes, refreshes and leaves them, some hundreds in each. It
/// outlives the queue until the last place is left.
class FairPlaces : public std::enable_shared_from_this<FairPlaces> {
public:
    FairPlaces(Session& session, SpecPtr spec, Settling& queue, std::uint64_t queue_id);

    /// Places are numbered in the order of arrival.
    void add(std::uint64_t place, QueueEntry& entry) { places_.emplace(place, Standing{&entry}); }
    /// `leave` is false if something else takes the place off Redis.
    void remove(std::uint64_t place, bool leave);
    /// Whether an acquisition keeps the place up.
    void set_asking(std::uint64_t place, bool asking) { places_.at(place).asking = asking; }
    QueueEntry* entry_at(std::uint64_t place) const;
    bool may_be_taken(std::uint64_t place) const { return place <= taken_up_to_; }
    /// The place that Redis has named as the head, or 0. The queue is marked when there is one.
    std::uint64_t take_head() { return std::exchange(head_, 0); }
    /// Sends what is due, unless a command is under way.
    void send();

private:
    struct Standing {
        QueueEntry* entry;
        bool asking = false;
    };

    std::string id_of(std::uint64_t place) const {
        return waiter_id(session_.identity, {queue_id_, place});
    }
    void start_refresh();

    Session& session_;
    const SpecPtr spec_;
    Settling& queue_;  // Exists for as long as `places_` has any.
    const std::uint64_t queue_id_;
    Timer timer_{Timer::calling<&FairPlaces::start_refresh>(session_.runtime(), this)};
    std::map<std::uint64_t, Standing> places_;
    ScriptRequests::Waiters leaving_;
    std::uint64_t taken_up_to_ = 0;
    std::uint64_t refreshed_up_to_ = UINT64_MAX;
    std::uint64_t head_ = 0;
    bool sending_ = false;
};

}  // namespace redlock::detail
