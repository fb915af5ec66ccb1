#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <redlock/options.hpp>

#include "io/runtime.hpp"

namespace redlock::detail {

class Gate;
class LifeScript;

/// Where one URL points.
struct Location {
    enum class Scheme { single, sentinel, cluster };

    Scheme scheme = Scheme::single;
    std::vector<Endpoint> endpoints{};
    std::string master_name{};
    int database = 0;
    Credentials credentials{};
    Credentials sentinel_credentials{};
    std::optional<TlsOptions> tls{};
    /// If set, it takes the place of `ClientOptions::scripts_only`.
    std::optional<bool> scripts_only{};

    // What the client has learnt of this location, which outlasts its connections.
    std::shared_ptr<TlsContext> tls_context{};
    std::shared_ptr<const LifeScript> life_script{};
    /// The sentinels that the URL's own sentinels have listed.
    std::vector<Endpoint> sentinels{};
    /// The server is a proxy that presents several shards as one server.
    bool refuses_cross_slot = false;

    /// For events and messages.
    std::string label() const {
        std::string text;
        for (const Endpoint& endpoint : endpoints) text += ',' + endpoint.label();
        return text.substr(1) + (master_name.empty() ? "" : '/' + printable(master_name));
    }
};

inline bool sends_scripts_only(const Location& location, const ClientOptions& options) {
    return location.scheme == Location::Scheme::single &&
           location.scripts_only.value_or(options.scripts_only);
}

/// What all parts of a deployment share, and how they reach the layer above.
struct Context {
    Runtime& runtime;
    const ClientOptions& options;
    /// Whether this is a quorum, where the others can outvote any one server.
    bool outvotes = false;

    std::function<void(Event)> on_event{};
    /// See `Subscriber::MessageHandler`.
    std::function<void(const std::string& channel, const std::string& message)> on_message{};
    /// The master behind this gate may have lost keys, or missed releases.
    std::function<void(const Gate&)> on_doubt{};
    std::function<bool()> holds_any{};
    /// Whether the client holds a lock, or has a release that a new master should hear of.
    std::function<bool()> has_stake{};
};

}  // namespace redlock::detail
