#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "deployment/deployment.hpp"

// The names that the library uses on Redis. docs/key-format.md specifies them.

namespace redlock::detail {

/// In every key and channel but the locks themselves, and so in no name or prefix.
inline constexpr std::string_view marker = "~redlock~";

/// What goes with one lock.
class Keys {
public:
    Keys(const Deployment& deployment, std::string_view prefix, std::string_view name,
         std::uint16_t slot);

    std::string queue() const { return beside(slot_, "queue:", name_); }
    std::string waiters() const { return beside(slot_, "waiters:", name_); }
    std::string counter() const;
    /// What reclaims have done beside that counter.
    std::string reclaimed() const;
    /// With a client's id appended, the channel on which that client is woken.
    std::string channel_stem() const;

private:
    std::string beside(std::uint16_t slot, std::string_view role, std::string_view name) const;

    const Deployment& deployment_;
    std::string_view prefix_;
    std::string_view name_;
    std::uint16_t slot_;
};

/// The record of a master's present life, in a slot that it serves.
std::string life_key(std::string_view prefix, std::uint16_t slot);

/// Who a client is.
struct Identity {
    std::string id;     ///< Random, and never shown in a message.
    std::string label;  ///< `pid@host`.
};

/// What tells one of a client's holds from the others.
struct Owner {
    std::uint64_t serial = 0;
    Millis wall_clock{};
    std::int64_t seat = no_seat;
    bool pooled = false;

    static constexpr std::int64_t no_seat = -1;
};

/// What an owner id says of a hold, for other clients to read.
struct OwnerDetails {
    std::size_t weight = 1;
    /// The holder's own count, if its semaphore is resizable; else 0.
    std::size_t permits = 0;
    std::string_view note{};
};

/// The value that marks a hold.
std::string owner_id(const Identity& client, const Owner& owner, const OwnerDetails& details);

/// An owner id taken apart. Its text points into the id, and it has no serial.
struct OwnerFields {
    std::string_view label;
    Owner owner{};
    OwnerDetails details{};
};

/// Empty for what is no owner id, such as another library's value.
std::optional<OwnerFields> read_owner_id(std::string_view id);

/// A place in a queue on Redis: the `LocalQueue` that has it, and its number there.
struct Place {
    std::uint64_t queue = 0;
    std::uint64_t number = 0;
};

std::string waiter_id(const Identity& client, Place place);
/// Empty unless the id is one of this client's.
std::optional<Place> place_of(const Identity& client, std::string_view waiter);

}  // namespace redlock::detail
