#pragma once

#include <cstddef>
#include <string_view>

#include <redlock/options.hpp>

#include "client/core.hpp"
#include "lease/protocol/lock_spec.hpp"

// Each of these throws `invalid_argument` with the cause and the limit.

namespace redlock::detail {

constexpr Millis longest_lease = 30 * 24h;

inline constexpr std::size_t most_shares = 1'000'000;

void check_name(std::string_view name);
void check_count(const char* what, std::size_t count, std::size_t most);
void check_permits(std::size_t permits, const LockOptions& options);
void check_weight(std::size_t weight, const LockSpec& semaphore, const Core& client);
/// Returns the label as force_release.lua compares it.
std::string checked_holder(std::string_view holder);
void check_period(Millis period);
void check_memory(Millis memory);
void check_extension(Duration duration, const Deployment& deployment);
/// Whether a hold that was taken as `held` gives a caller all that it has `asked` for.
void check_reentry(const LockSpec& held, const LockSpec& asked);
void check_options(const ClientOptions& options);
void check_options(const LockSpec& lock, const Core& client);
void check_options(const PoolOptions& options, const Core& client);

}  // namespace redlock::detail
