#pragma once

/// Exit statuses. Those from 64 to 78 have the meanings of sysexits.h.
namespace redlock::cli::status {

constexpr int ok = 0;
/// `doctor` found an error, `deadlocks` found one, or `release` removed no hold.
constexpr int negative = 1;
constexpr int usage = 64;
constexpr int unavailable = 69;
constexpr int system_error = 71;
constexpr int output_failed = 74;
constexpr int busy = 75;
constexpr int not_redis = 76;
constexpr int denied = 77;
constexpr int misconfigured = 78;
constexpr int lost = 79;
constexpr int cannot_execute = 126;
constexpr int not_found = 127;

constexpr int killed_by(int signal) { return 128 + signal; }

}  // namespace redlock::cli::status
