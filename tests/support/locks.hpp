#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

#include <redlock/error.hpp>
#include <redlock/lockable.hpp>
#include <redlock/options.hpp>

namespace redlock::test {

LockOptions renewed(std::chrono::milliseconds lease);
/// A lease that is not renewed. Left unreleased, it is what Redis sees of a holder that crashed.
LockOptions fixed(std::chrono::milliseconds lease);

/// The `Error` that the call throws; one with code zero if it throws none.
Error thrown_by(const std::function<void()>& call);
Errc error_of(const std::function<void()>& call);
/// `if (lock.try_acquire())`, with the lease released at once.
bool is_free(const Acquirable& lock);
/// Runs `body(0)` to `body(count - 1)` on a thread each, and passes on what they throw.
void in_threads(std::size_t count, const std::function<void(std::size_t)>& body);

}  // namespace redlock::test
