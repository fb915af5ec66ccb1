#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "text/ascii.hpp"

// The server's side of the Redis protocol, version 2.
//
// The parts of the testing server are in `redlock::model`. Inside `redlock`, a namespace named
// `testing` would hide GoogleTest's from every test that includes them.

namespace redlock::model {

/// A command's name and arguments. They point into the request.
using Words = std::vector<std::string_view>;

struct Reply {
    enum class Type { nil, integer, text, status, error, array };

    Type type = Type::nil;
    std::int64_t integer = 0;
    std::string text{};
    std::vector<Reply> items{};

    bool is_error() const { return type == Type::error; }
    /// Nil when there is no such item.
    const Reply& operator[](std::size_t index) const;
};

inline Reply integer(std::int64_t value) { return {Reply::Type::integer, value}; }
inline Reply count(std::size_t size) { return integer(static_cast<std::int64_t>(size)); }
inline Reply text(std::string_view value) { return {Reply::Type::text, 0, std::string{value}}; }
inline Reply status(std::string_view word) { return {Reply::Type::status, 0, std::string{word}}; }
inline Reply error(std::string_view why) { return {Reply::Type::error, 0, std::string{why}}; }
inline Reply array(std::vector<Reply> items) {
    return {Reply::Type::array, 0, {}, std::move(items)};
}

/// Ends a command early. Its text is the error reply.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Takes one command off the front of `bytes`. If only a part has come, it takes nothing and
/// returns no words. Throws `Refusal` for bytes that are not a command.
Words take_command(std::string_view& bytes);
void encode(const Reply& reply, std::string& wire);

using detail::to_integer;
using detail::upper;

/// Like `to_integer`, but throws `Refusal`.
std::int64_t integer_argument(std::string_view word);
/// With the digits to read it back exactly, and so without an exponent up to 2^53.
std::string format_number(double value);

}  // namespace redlock::model
