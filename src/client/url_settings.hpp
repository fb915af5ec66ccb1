#pragma once

#include <optional>
#include <string_view>

#include "deployment/context.hpp"

// What follows the ? of a URL, in our own spelling and in those of other Redis clients.
// docs/urls.md lists every name.

namespace redlock::detail::url {

/// All that one URL says.
struct Reading {
    Location location{};
    /// Whether a login stands before the host.
    bool has_login = false;
    std::optional<Millis> connect_timeout{};
    std::optional<Millis> command_timeout{};
    std::optional<Millis> grace{};
    std::optional<bool> allow_eviction{};
};

/// Whether the ? before `query` seems to be part of a password: an @ follows, and no setting does.
bool ends_a_login(std::string_view query);

/// Adds the settings to what the rest of the URL has said. `tls` is for a URL that a setting turns
/// to TLS. Throws `invalid_argument`, and quotes no value.
void read_settings(std::string_view query, const TlsOptions& tls, Reading& reading);

}  // namespace redlock::detail::url
