#pragma once

#include <functional>
#include <string>
#include <vector>

#include <redlock/options.hpp>

#include "redis/runtime.hpp"

namespace redlock::detail {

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

    /// For events and messages.
    std::string label() const {
        std::string text;
        for (const Endpoint& endpoint : endpoints) text += ',' + endpoint.label();
        return text.substr(1) + (master_name.empty() ? "" : '/' + printable(master_name));
    }
};

/// What all parts of a deployment share, and how they reach the layer above.
struct Site {
    Runtime& runtime;
    const ClientOptions& options;

    std::function<void(Event)> on_event{};
    /// See `Subscriber::MessageHandler`.
    std::function<void(const std::string& channel, const std::string& message)> on_message{};
    /// A server is back, and may have restarted or taken another's place.
    std::function<void()> on_reconnect{};
};

}  // namespace redlock::detail
