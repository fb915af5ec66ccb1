#pragma once

#include <list>
#include <vector>

#include "deployment/single.hpp"

namespace redlock::detail {

/// One field of what a sentinel says of a server.
std::string_view field_of(const Reply& server, std::string_view name);

/// `dialling_for`, with the sentinels' login.
Dialling sentinel_dialling_for(const Context& context, Location& location);

/// The master that most sentinels name.
///
/// An idle client asks one sentinel, once a second and on each `+switch-master`, because a replaced
/// master may go on calling itself one. It asks them all while that one names another master, when
/// the master fails, and when `Tenure` needs the master confirmed. It also learns of the other
/// sentinels, so that all those of the URL can be replaced.
class Sentinel final : public Single {
public:
    Sentinel(Context& context, Location& location);

private:
    struct Peer {
        Peer(Runtime& runtime, Endpoint address, Dialling how);

        const Endpoint endpoint;
        const Dialling dialling;
        Connection connection;
        bool asking = false;
        /// It is in the latest list of sentinels, or gave that list.
        bool listed = false;
        /// Its latest answer, and when that was asked for; or else why it gave none.
        std::optional<Endpoint> names;
        Time asked_at{};
        std::optional<Failure> failure;
    };

    void locate(const Dialling::Located& located) override;
    void on_state(const std::optional<Failure>& failure) override;

    Dialling dialling_to(std::function<Endpoint()> where);
    Peer& peer_at(const Endpoint& endpoint);
    bool is_seed(const Peer& peer) const;
    void on_timer();
    void ask_all();
    void ask(Peer& peer);
    void on_list(Peer& lister, const Outcome& outcome);
    void on_answer(Peer& peer, Time asked_at, const Outcome& outcome);
    void forget_unlisted();
    /// When most sentinels last named this master.
    std::optional<Time> named_by_most(const Endpoint& master) const;
    void consider_master(const Endpoint& named);
    void finish_locating(const std::optional<Failure>& failure);

    std::list<Peer> peers_;  // The one in use comes first.
    std::size_t sentinel_count_;
    const Dialling switches_dialling_;
    Subscriber switches_;
    Timer timer_;
    Time ask_for_list_at_{};
    std::optional<Endpoint> master_;
    std::vector<Dialling::Located> waiting_;
};

}  // namespace redlock::detail
