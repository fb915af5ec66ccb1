#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace redlock::detail::url {

/// Rewrites a connection string of StackExchange.Redis, such as Azure's
/// `host:6380,password=KEY,ssl=True`, as the hosts and settings of a URL. `text` has no scheme, and
/// `tls` says whether that asked for TLS. Empty if the text is not of that form.
std::optional<std::string> from_connection_string(std::string_view text, bool tls);

}  // namespace redlock::detail::url
