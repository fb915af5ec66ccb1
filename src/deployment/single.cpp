#include "deployment/single.hpp"

#include "redis/server_error.hpp"

namespace redlock::detail {

Single::Single(Context& context, Location& location, Check check, Supervision supervision)
    : Route{context, location},
      node_{context, location, dialling(), [this](const auto& failure) { on_state(failure); },
            std::move(supervision)},
      check_{std::move(check)} {
    node_.keep_alive(true);
}

Dialling Single::dialling() {
    Dialling dialling = dialling_for(context_, location());
    dialling.locate = [this](const Dialling::Located& located) { locate(located); };
    dialling.admit = [this](const auto& server, const auto& at) { return admit(server, at); };
    return dialling;
}

void Single::locate(const Dialling::Located& located) {
    located(location().endpoints[0], std::nullopt);
}

std::optional<Failure> Single::admit(const ServerInfo& server, const Endpoint& endpoint) {
    if (auto refusal = check_mode(Location::Scheme::single, location(), server, endpoint))
        return refusal;
    if (server.replica) {
        // After a failover, the name or the sentinels will soon point to the new master.
        const bool passing = was_master_ || location().scheme == Location::Scheme::sentinel;
        return Failure::caused_by(Cause::replica, passing ? Errc::unavailable : Errc::misconfigured,
                                  "it is a read-only replica; locks need its master");
    }
    was_master_ = true;
    return check_ ? check_(server, endpoint) : std::nullopt;
}

void Single::send(RequestPtr request, Handler handler) {
    // Only an acquire can be the first to name keys of two slots.
    if (location().refuses_cross_slot || request->purpose != Purpose::grant) {
        return node_.send(std::move(request), std::move(handler));
    }
    node_.send(std::move(request), [this, tell = std::move(handler)](Outcome outcome) {
        if (outcome.failure && says_cross_slot(outcome.reply.text)) {
            location().refuses_cross_slot = outcome.failure->retry_at_once = true;
        }
        tell(std::move(outcome));
    });
}

}  // namespace redlock::detail
