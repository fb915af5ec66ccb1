#pragma once

#include "deployment/route.hpp"

namespace redlock::detail {

/// One master at a fixed address. `Sentinel` changes how the address is found.
class Single : public Route {
public:
    /// A further reason to refuse the server.
    using Check = std::function<std::optional<Failure>(const ServerInfo&, const Endpoint&)>;

    Single(Context& context, Location& location, Check check, Supervision supervision = {});

    void send(RequestPtr request, Handler handler) override;
    Node* node_for(std::uint16_t /*slot*/) override { return &node_; }
    void find_masters(MastersHandler handler) override { handler({Endpoint{}}, std::nullopt); }
    Node& node_at(const Endpoint& /*endpoint*/) override { return node_; }

protected:
    virtual void locate(const Dialling::Located& located);
    virtual void on_state(const std::optional<Failure>& failure) { report_health(failure); }

    Node node_;

private:
    Dialling dialling();
    std::optional<Failure> admit(const ServerInfo& server, const Endpoint& endpoint);

    Check check_;
    bool was_master_ = false;
};

}  // namespace redlock::detail
