#pragma once

#include <cstddef>
#include <string_view>

#include <redlock/once_per_period.hpp>

#include "lease/claim.hpp"

// What each kind of lock claims. A kind's meaning is in its .lua file; kind.lua has the contract.

namespace redlock::detail {

/// A claim on no name yet: a kind with its options.
Claim mutex_claim(const LockOptions& options);
Claim recursive_claim(const LockOptions& options);
Claim writer_claim(const LockOptions& options);
Claim reader_claim(const LockOptions& options);
Claim permit_claim(const LockOptions& options, std::size_t permits);
Claim period_claim(const LockOptions& options, Millis period, OnCrash on_crash);

/// The same claim on a name.
ClaimPtr named(Claim claim, std::string_view prefix, std::string_view name);

bool is_recursive(const Claim& claim);
Millis period_of(const Claim& claim);

}  // namespace redlock::detail
