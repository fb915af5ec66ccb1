#include "deployment/node.hpp"

namespace redlock::detail {

Dialling dialling_for(const Context& context, Location& location) {
    Dialling dialling;
    dialling.credentials = location.credentials;
    if (const ClientOptions& options = context.options;
        options.credentials_for || options.credentials_provider) {
        dialling.credentials_provider = [&options](const Endpoint& server) {
            return options.credentials_for ? options.credentials_for(server.label())
                                           : options.credentials_provider();
        };
    }
    dialling.name = context.options.label;
    dialling.database = location.database;
    dialling.tls = location.tls ? &*location.tls : nullptr;
    dialling.tls_context = &location.tls_context;
    dialling.dispensable = context.outvotes;
    dialling.scripts_only = sends_scripts_only(location, context.options);
    dialling.connect_timeout = context.options.connect_timeout;
    dialling.command_timeout = context.options.command_timeout;
    return dialling;
}

std::optional<Failure> check_mode(Location::Scheme scheme, const Location& location,
                                  const ServerInfo& server, const Endpoint& endpoint) {
    const auto refuse = [&](const std::string& what, const char* start, const char* end) {
        const char* use = location.tls ? "; use rediss" : "; use redis";
        return Failure{Errc::misconfigured, "it is " + what + use + start + endpoint.label() + end};
    };
    if (server.mode == "cluster" && scheme != Location::Scheme::cluster) {
        return refuse("a Cluster node", "+cluster://", "");
    }
    if (server.mode == "sentinel" && scheme != Location::Scheme::sentinel) {
        return refuse("a sentinel", "+sentinel://", "/<master name>");
    }
    if (server.mode == "standalone" && scheme != Location::Scheme::single) {
        return refuse("neither a sentinel nor a Cluster node", "://", "");
    }
    return std::nullopt;
}

Node::Node(Context& context, const Location& location, Dialling dialling,
           Connection::StateHandler on_state, Supervision supervision)
    : context_{context},
      dialling_{std::move(dialling)},
      main_{context.runtime, dialling_,
            [this, tell = std::move(on_state)](const std::optional<Failure>& failure) {
                failure ? gate_.on_disconnected(*failure) : gate_.on_connected();
                if (!failure || failure->cause != Cause::idle_link) {
                    trouble_ = failure;
                    tell(failure);
                }
                // What silenced one connection has likely silenced the others, which may not
                // be waiting for anything and so would never find out.
                if (failure) return subscriber_.reset(*failure);
                was_connected_ = true;
            }},
      subscriber_{context.runtime, dialling_,
                  [&context](const auto& channel, const auto& message) {
                      context.on_message(channel, message);
                  }},
      gate_{context, location, main_,
            [this](RequestPtr request, Handler handler, ScriptAs form) {
                transmit(std::move(request), std::move(handler), false, form);
            },
            std::move(supervision)} {
    dialling_.admit = [this, admit = std::move(dialling_.admit)](const ServerInfo& server,
                                                                 const Endpoint& endpoint) {
        std::optional<Failure> refusal = admit(server, endpoint);
        endpoint_ = endpoint;
        if (!refusal) review(server);
        return refusal;
    };
    if (const int replicas = context.options.min_replicas; replicas > 0) {
        grants_.emplace(context.runtime, dialling_, replicas);
        renewals_.emplace(context.runtime, dialling_, replicas);
    }
}

// A node that is importing a slot may serve none yet, and so cannot be checked.
void Node::send(RequestPtr request, Handler handler, bool asking) {
    asking ? transmit(std::move(request), std::move(handler), true, ScriptAs::needed)
           : gate_.send(std::move(request), std::move(handler));
}

void Node::transmit(RequestPtr request, Handler handler, bool asking, ScriptAs form) {
    if (!grants_ || request->purpose == Purpose::other) {
        return main_.send(std::move(request), std::move(handler), asking, form);
    }
    // The main connection is the one that watches the server's health.
    main_.connect();
    ReplicatedLane& lane = request->purpose == Purpose::grant ? *grants_ : *renewals_;
    lane.send(std::move(request), std::move(handler), asking, form);
}

// Open no connection for subscriptions until the server has answered on the main one.
bool Node::listen(const std::string& channel, bool cluster) {
    return was_connected_ && !dialling_.scripts_only && subscriber_.listen(channel, cluster);
}

bool Node::has_commands() const {
    return main_.has_commands() || gate_.has_commands() ||
           (grants_ && (grants_->has_commands() || renewals_->has_commands()));
}

void Node::reset(const Failure& why) {
    main_.reset(why);
    gate_.on_disconnected(why);
    subscriber_.reset(why);
    if (grants_) grants_->reset(why);
    if (renewals_) renewals_->reset(why);
}

void Node::review(const ServerInfo& server) {
    if (dialling_.scripts_only) {
        if (context_.outvotes)
            warn(
                "with scripts_only, its independence is unchecked and the restart guard is off; "
                "list the quorum's servers themselves");
        return;
    }
    if (server.details.empty()) {
        return warn(
            "INFO is denied, so the client cannot see whether it evicts locks, what its replicas "
            "have, or whether a quorum lists it twice. Allow +info");
    }
    const std::string_view policy = server["maxmemory_policy"];
    if (!policy.empty() && policy != "noeviction" && !context_.options.allow_eviction) {
        warn("its maxmemory-policy is " + printable(policy) +
             ", so once it is nearly full it grants no lock, and may forget a finished job; set "
             "it to noeviction");
    }
}

void Node::warn(const std::string& message) {
    Event event{EventType::warning};
    event.server = endpoint_.label();
    event.message = "Redis at " + event.server + ": " + message;
    if (warned_.insert(event.message).second) context_.on_event(std::move(event));
}

}  // namespace redlock::detail
