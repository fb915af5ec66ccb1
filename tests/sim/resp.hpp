#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "redis/reply.hpp"

// The server's side of the Redis protocol.

namespace redlock::sim {

using detail::Reply;
using Words = std::vector<std::string_view>;

inline Reply integer(std::int64_t value) { return {Reply::Type::integer, value}; }
inline Reply text(std::string_view value) { return {Reply::Type::text, 0, std::string{value}}; }
inline Reply error(std::string_view why) { return {Reply::Type::error, 0, std::string{why}}; }
inline Reply array(std::vector<Reply> items) {
    return {Reply::Type::array, 0, {}, std::move(items)};
}

/// Takes one whole command off the front of `bytes`.
Words take_command(std::string_view& bytes);
void encode(const Reply& reply, std::string& wire);
/// On one line, for people.
std::string show(const Reply& reply);

}  // namespace redlock::sim
