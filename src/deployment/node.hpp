#pragma once

#include <optional>
#include <set>
#include <string>

#include "deployment/context.hpp"
#include "deployment/gate.hpp"
#include "deployment/replicated_lane.hpp"
#include "redis/connection.hpp"
#include "redis/subscriber.hpp"

namespace redlock::detail {

/// The login and timeouts for a location's data servers. `locate` and `admit` are left to fill.
Dialling dialling_for(const Context& context, Location& location);

/// Refuses a server whose mode is not the one that `scheme` stands for, and names the right URL,
/// with the TLS of `location`.
std::optional<Failure> check_mode(Location::Scheme scheme, const Location& location,
                                  const ServerInfo& server, const Endpoint& endpoint);

/// One server that keeps locks, and the few connections to it.
class Node {
public:
    Node(Context& context, const Location& location, Dialling dialling,
         Connection::StateHandler on_state, Supervision supervision);

    void send(RequestPtr request, Handler handler, bool asking = false);

    /// See `Subscriber`.
    bool listen(const std::string& channel, bool cluster);
    void forget(const std::string& channel) { subscriber_.forget(channel); }

    void keep_alive(bool wanted) { main_.keep_alive(wanted); }
    void connect() { main_.connect(); }
    void reset(const Failure& why);

    Gate& gate() { return gate_; }

    /// The connection that carries all commands but those waiting for replicas.
    const Connection& link() const { return main_; }
    /// Where the server was when it last accepted a connection.
    const Endpoint& endpoint() const { return endpoint_; }
    /// Why it is out of order, if it is.
    const std::optional<Failure>& trouble() const { return trouble_; }
    bool has_commands() const;

private:
    void transmit(RequestPtr request, Handler handler, bool asking, ScriptAs form);
    void review(const ServerInfo& server);
    void warn(const std::string& message);

    Context& context_;
    Dialling dialling_;
    Connection main_;
    std::optional<ReplicatedLane> grants_;
    std::optional<ReplicatedLane> renewals_;
    Subscriber subscriber_;
    Gate gate_;
    Endpoint endpoint_;
    std::optional<Failure> trouble_;
    bool was_connected_ = false;
    std::set<std::string> warned_;
};

}  // namespace redlock::detail
