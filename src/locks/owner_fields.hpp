#pragma once

#include "lease/protocol/ids.hpp"

namespace redlock::detail {

/// An owner id taken apart. Its text points into the id, and it has no serial.
struct OwnerFields {
    std::string_view label;
    Owner owner{};
    std::size_t weight = 1;
    /// The holder's own count, if its semaphore is resizable; else 0.
    std::size_t permits = 0;
    std::string_view note{};
    std::string_view service{};
    /// The holder publishes its token as soon as it has counted the grant.
    bool confirms = false;
};

/// Empty for what is no owner id, such as another library's value.
std::optional<OwnerFields> read_owner_id(std::string_view id);

}  // namespace redlock::detail
