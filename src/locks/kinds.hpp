#pragma once

#include <cstddef>
#include <string_view>

#include <redlock/once_per_period.hpp>

#include "lease/protocol/lock_spec.hpp"

// The kinds of lock. A kind's meaning is in its .lua file; kind.lua has the contract.

namespace redlock::detail {

/// A semaphore's.
struct PermitSettings : KindSettings {
    std::size_t count = 0;
    std::size_t weight = 1;
    bool lone_voter = false;
    bool resizable = false;
};

/// Null for another kind.
const PermitSettings* permits_of(const LockSpec& spec);
/// Says how the holders' rule differs from that of a semaphore or a periodic job.
std::string describe_conflict(const LockSpec& spec, std::string_view theirs);

/// A spec on no name yet: a kind with its options.
LockSpec mutex_spec(const LockOptions& options);
LockSpec election_spec(const LockOptions& options);
LockSpec recursive_spec(const LockOptions& options);
LockSpec writer_spec(const LockOptions& options);
LockSpec reader_spec(const LockOptions& options);
/// `lone_voter` is for a quorum of one server, which plain clients may share.
LockSpec permit_spec(const LockOptions& options, std::size_t permits, bool lone_voter = false);
/// The same semaphore, with holds that each take `weight` permits.
LockSpec weighted_spec(LockSpec permits, std::size_t weight);
LockSpec period_spec(const LockOptions& options, Millis period, OnCrash on_crash);
LockSpec once_spec(const LockOptions& options, Millis memory, OnCrash on_crash);

/// The same spec on a name.
SpecPtr named(LockSpec spec, std::string_view prefix, std::string_view name);

/// Equal for two specs if a hold of one can pass to the other. Claims rest on it, so it must stay
/// the same in later releases.
std::string identity_of(const LockSpec& spec);

/// A plain mutex or a writer.
bool is_mutex(const LockSpec& spec);
bool is_recursive(const LockSpec& spec);

}  // namespace redlock::detail
