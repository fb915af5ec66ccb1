#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "deployment/tenure.hpp"
#include "redis/connection.hpp"

namespace redlock::detail {

/// What a route tells the gate of one of its masters.
struct Supervision {
    /// See `Tenure`.
    Task ask_deciders{};
    /// On a Cluster, a slot that the master serves.
    std::function<std::uint16_t()> own_slot{};
};

/// Stands between the lock scripts and one master. It lets no grant be asked of a master that may
/// have forgotten its holders, and lets no reply count that a replaced master may have given.
///
///   state       leaves for       when
///   unchecked   closed or open   life.lua has answered on the present connection
///   closed      open             it says that the grace is over, and that the server has room
///   open        closed           a heartbeat finds a grace, or a server that is evicting
///   any         unchecked        the connection ends, or an acquire finds or fears a change
///
/// An open gate adds no command to a lock. It only has acquire.lua compare INFO with the last
/// report: once a second, or each time on a server that can evict. A proxy keeps its connections
/// through a restart of the server behind it. So the source of acquire.lua is sent only straight
/// after a check, and a server that has the script cached is known to be past its grace.
class Gate {
public:
    using Send = std::function<void(RequestPtr, Handler, ScriptAs)>;

    /// Checks go on `link`, and all else through `send`.
    Gate(Context& context, const Location& location, Connection& link, Send send,
         Supervision supervision);

    void send(RequestPtr request, Handler handler);

    const Life* life() const { return tenure_.life().get(); }
    /// The present life, to attach to a reply. Null while `ClientOptions::grace` is zero.
    LifePtr share_life() const { return context_.options.grace > 0s ? tenure_.life() : nullptr; }
    bool checked() const { return state_ != State::unchecked; }
    /// Whether the peer is a proxy, so that the client cannot tell which server has a key.
    bool hides_servers() const;
    /// Whether the master has evicted keys of late. Its token counters may then be gone, and prove
    /// nothing of what it has granted.
    bool has_evicted() const { return report_.eviction_grace_left > 0s; }
    bool in_grace() const { return checked() && context_.runtime.now() < grace_ends_; }
    bool has_commands() const { return !waiting_.empty() || tenure_.has_waiters(); }
    /// Whether a grant that another client's release has made here counts.
    bool accepts_hand_over(Duration lease);

    /// Checks the master now, so that the first lock need not wait for that.
    void prepare(Handler done) { check(nullptr, std::move(done)); }
    /// Checks on the master, for a client that holds locks there.
    void heartbeat();
    /// Has the holders check their locks at their next heartbeat.
    void announce_forced_release(Handler done);

    // From the node and its route.
    void on_connected();
    void on_disconnected(const Failure& why);
    /// This gate's server is no longer a master.
    void on_replaced();
    /// Another server has this node's place, or this one has become a master.
    void on_new_master();
    void confirm_as_master(Time as_of);

private:
    enum class State { unchecked, closed, open };

    void admit(RequestPtr request, Handler handler, int tries);
    void pass(const RequestPtr& request, Handler handler, ScriptAs form, int tries);
    void doubt_after_silence();
    ScriptAs acquire_form() const;
    RequestPtr with_expectation(const RequestPtr& request);
    void count(const Request& request, Outcome outcome, Handler handler);
    void count_if_sure(Duration lease, Outcome outcome, Handler handler);
    bool is_full() const { return report_.nearly_full && !context_.options.allow_eviction; }
    Outcome obstacle() const;
    Failure unconfirmed(Effect effect) const;

    /// `then` gets a failure, or nothing. `about` is the request that needs the check, if any.
    void check(const Request* about, Handler then);
    void send_waiting_check();
    LifeCheck next_check(const Request* about);
    void send_check(const LifeCheck& check, Handler then);
    void adopt(const LifeReport& report, Time asked, bool same_link);
    void end_life_by_eviction();
    void on_timer() { check(nullptr, nullptr); }

    Context& context_;
    const Location& location_;
    Connection& link_;
    const Send send_;
    const std::function<std::uint16_t()> own_slot_;
    Tenure tenure_;
    Timer timer_;

    State state_ = State::unchecked;
    LifeReport report_;           // The latest.
    Time checked_at_{};           // When `report_` was asked for.
    Time compared_at_{};          // When the server was last compared with `report_`.
    Time admitted_at_{};          // The latest acquire, on a Cluster without INFO.
    Time grace_ends_{};           // By this client's clock.
    std::string summaries_;       // Of the server, or of each that a proxy has shown.
    std::string cause_of_grace_;  // The latest that a proxy has shown.

    std::vector<Handler> waiting_;  // For the check that is under way, or for the connection.
    bool checking_ = false;
    unsigned link_number_ = 0;    // Rises when a connection ends.
    bool saw_this_link_ = false;  // `report_` came on the present connection.
    bool life_has_id_ = false;    // `report_` is of the tenure's present life.
    bool in_doubt_ = false;       // The holds are to be checked after the next report.
    bool reclaiming_ = false;     // A hold was put back since the last check.
    bool last_was_busy_ = false;  // The last acquire was refused, so the next is likely a refresh.
};

}  // namespace redlock::detail
