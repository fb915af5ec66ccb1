#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/endpoint.hpp"

// The pieces that a URL's body and its settings are both made of. Each throws `invalid_argument`
// for bad text, and never quotes it.

namespace redlock::detail::url {

[[noreturn]] void refuse_url(const std::string& why);

/// Replaces each %XX.
std::string decode(std::string_view text);
Endpoint read_endpoint(std::string_view text, std::int64_t default_port);
int read_database(std::string_view text);

}  // namespace redlock::detail::url
