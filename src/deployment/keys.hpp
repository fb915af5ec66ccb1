#pragma once

#include <cstdint>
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
    /// The tokens that its holders have published.
    std::string tokens() const { return beside(slot_, "held:", name_); }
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

}  // namespace redlock::detail
