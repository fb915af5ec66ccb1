#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <redlock/options.hpp>

#include "io/runtime.hpp"
#include "redis/handshake.hpp"

namespace redlock::detail {

/// How to reach a server and log in.
struct Dialling {
    using Located = std::function<void(const Endpoint&, const std::optional<Failure>&)>;

    /// Says where the server is now, at once or within a bounded time.
    std::function<void(Located)> locate{};
    /// May refuse the server for what it says of itself.
    std::function<std::optional<Failure>(const ServerInfo&, const Endpoint&)> admit{};
    Credentials credentials{};
    /// If set, it takes the place of `credentials`. It is user code, so it may block or throw.
    std::function<Credentials(const Endpoint&)> credentials_provider{};
    /// Null for plain text. This and `tls_context` must outlive the runtime's threads.
    const TlsOptions* tls = nullptr;
    /// The loaded files of `tls`, which the connections of one URL share.
    std::shared_ptr<TlsContext>* tls_context = nullptr;
    int database = 0;
    Duration connect_timeout{};
    Duration command_timeout{};
    /// Other servers can outvote this one, so callers do not wait when it falls behind.
    bool dispensable = false;
    /// The peer, a proxy, hangs up at most commands other than scripts, so the connection refuses
    /// to send them.
    bool scripts_only = false;
    /// What `CLIENT LIST` is to show for the connection.
    std::string name{};
};

}  // namespace redlock::detail
