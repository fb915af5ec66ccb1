#pragma once

#include <string_view>
#include <vector>

#include "deployment/context.hpp"

namespace redlock::detail {

/// What the URL leaves out is taken from `options`. Throws `invalid_argument`, and never quotes
/// the URL, since any part of a malformed one may be a password.
Location parse_url(std::string_view text, const ClientOptions& options);

/// What the URLs set for the whole client takes the place of the option. If they differ, the
/// longest time counts, and eviction is not allowed.
ClientOptions with_settings_of(const std::vector<std::string>& urls, ClientOptions options);

/// The members of a quorum, each a single server and each listed once.
std::vector<Location> parse_quorum(const std::vector<std::string>& urls,
                                   const ClientOptions& options);

}  // namespace redlock::detail
