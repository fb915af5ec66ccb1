#pragma once

#include <string_view>

#include "io/failure.hpp"

namespace redlock::detail {

/// What an error reply means, and how to mend it. The message does not yet name the server.
/// `script` is the source of the script that was called, if one was.
Failure classify_error(std::string_view error, std::string_view script = {});

/// The server has EVALSHA disabled, or denies it to this user.
bool refuses_digests(std::string_view error);

/// The server, or a proxy, wants all keys of a script in one slot.
bool says_cross_slot(std::string_view error);

/// The server does not have the command that it was sent.
bool says_unknown_command(std::string_view error);

/// The server has become a replica since the connection was made.
bool says_demoted(std::string_view error);

}  // namespace redlock::detail
