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
    /// Whether a database follows the host.
    bool has_database = false;
    std::optional<Millis> connect_timeout{};
    std::optional<Millis> command_timeout{};
    std::optional<Millis> grace{};
    std::optional<bool> allow_eviction{};
};

/// Whether it is the name of a setting, in any case.
bool is_setting(std::string_view name);

/// Refuses a value that has swallowed the next setting, as in `KEY,ssl=True`.
void check_stands_alone(std::string_view value);

/// Whether the ? before `query` seems to be part of a password: an @ follows, and no setting does.
bool ends_a_login(std::string_view query);

/// Adds the settings to what the rest of the URL has said. `tls` is for a URL that a setting turns
/// to TLS. Throws `invalid_argument`, and quotes no value.
void read_settings(std::string_view query, const TlsOptions& tls, Reading& reading);

}  // namespace redlock::detail::url
