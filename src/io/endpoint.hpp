#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/text.hpp"

namespace redlock::detail {

/// What a host's name stands for: the bytes of a `sockaddr`.
using Address = std::string;
using Addresses = std::vector<Address>;

/// A server as a URL or another server names it.
struct Endpoint {
    std::string host{};      ///< A name, an address or a socket's path.
    std::uint16_t port = 0;  ///< Zero for a Unix socket.

    std::string label() const {
        if (port == 0) return printable(host);
        return printable(contains(host, ":") ? '[' + host + ']' : host) + ':' +
               std::to_string(port);
    }

    bool operator==(const Endpoint& other) const {
        return host == other.host && port == other.port;
    }
};

/// Empty unless the host and the port are usable.
inline std::optional<Endpoint> tcp_endpoint(std::string_view host,
                                            std::optional<std::int64_t> port) {
    const std::int64_t number = port.value_or(0);
    if (host.empty() || number < 1 || number > UINT16_MAX) return std::nullopt;
    return Endpoint{std::string{host}, static_cast<std::uint16_t>(number)};
}

}  // namespace redlock::detail
