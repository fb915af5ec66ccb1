#pragma once

#include "lease/hold/hold.hpp"

namespace redlock::detail {

class PooledName;

/// The names that one `LockPool` keeps.
class Pool {
public:
    explicit Pool(PoolOptions limits) : options{std::move(limits)} {}

    std::size_t size() const { return size_; }
    /// Gives up every name, and keeps no more.
    void close();

    const PoolOptions options;

private:
    friend class PooledName;
    List<PooledName> names_;  // The least recently used first.
    std::size_t size_ = 0;
    bool open_ = true;
};

/// Decides for one name whether, and for how long, its pool keeps the hold.
///
///   state    leaves for   when
///   unkept   kept         Redis grants the name, and it is `wanted`
///   kept     unkept       the hold ends, the pool needs the room, or others want the name
///
/// It is not wanted for a moment after others asked for it, or after it was kept for `max_hold`.
class PooledName : public Link<PooledName> {
public:
    static constexpr Duration pause_when_wanted = 500ms;

    /// `queue` is marked whenever the hold may have to go.
    PooledName(Session& session, const LockSpec& spec, Settling& queue);
    ~PooledName() { unlist(); }

    bool wanted() const;
    bool kept() const { return state_ == State::kept; }
    Time kept_until() const;
    Time paused_until() const { return paused_until_; }

    void keep(Hold& hold);
    void touch() { pool_.names_.push_back(*this); }
    void on_idle(Time now) { idle_since_ = now; }
    /// Keeps the idle hold fit for use. Returns when to call again.
    Time tend(Time now);
    void leave(Duration pause);
    void on_hold_ended();

private:
    enum class State { unkept, kept };

    /// Subscribes to the requests of other clients. False if none can be heard.
    bool listen();
    void unlist();

    Session& session_;
    const LockSpec& spec_;
    Pool& pool_;
    Settling& queue_;
    Switchboard::Listener listener_;
    State state_ = State::unkept;
    Hold* hold_ = nullptr;  // While it is kept.
    Time kept_since_{};
    Time idle_since_{};
    Time paused_until_{};
    Time listen_at_{};
};

}  // namespace redlock::detail
