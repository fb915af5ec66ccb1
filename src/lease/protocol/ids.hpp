#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/time.hpp"

// Owner ids, waiter ids and the messages that name them. docs/key-format.md specifies each.

namespace redlock::detail {

/// Who a client is.
struct Identity {
    std::string id;         ///< Random, and never shown in a message.
    std::string label;      ///< `pid@host/tag`.
    std::string service{};  ///< `ClientOptions::label`.
};

/// What tells one of a client's holds from the others.
struct Owner {
    static constexpr std::int64_t no_seat = -1;

    std::uint64_t serial = 0;
    Millis wall_clock{};
    std::int64_t seat = no_seat;
    bool pooled = false;
};

/// The value that marks a hold. Each of the kind's fields ends in a space.
std::string owner_id(const Identity& client, const Owner& owner, std::string_view kind_fields,
                     std::string_view note);
/// What all of a client's owner ids start with.
inline std::string owner_prefix(const Identity& client) { return "redlock1 " + client.id; }

/// A place in a queue on Redis: the `LocalQueue` that has it, and its number there.
struct Place {
    std::uint64_t queue = 0;
    std::uint64_t number = 0;
};

std::string waiter_id(const Identity& client, Place place);
/// Empty unless the id is one of this client's.
std::optional<Place> place_of(const Identity& client, std::string_view waiter);

/// A release has granted the lock to a waiter, on the offer of the request with this number.
struct HandOver {
    Place place;
    std::uint64_t request;
    std::uint64_t token;
};

/// Reads what follows the "=". Empty if it is malformed, or for another client.
std::optional<HandOver> read_hand_over(const Identity& client, std::string_view message);

}  // namespace redlock::detail
