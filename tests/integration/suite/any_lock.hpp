#pragma once

#include <optional>
#include <string>
#include <vector>

#include <redlock/redlock.hpp>

namespace redlock::test {

/// Each way to hold a lock. A new kind joins the suite here and in `AnyLock`'s constructor.
enum class Kind {
    mutex,
    locked_mutex,  ///< By `lock()`, not by a lease.
    recursive,
    writer,
    reader,
    semaphore,  ///< Of one permit.
    multi,      ///< Of two names.
    striped,
    period,  ///< So short that the next run is always about to be due.
    pooled,
};

std::string to_string(Kind kind);
/// All kinds but these.
std::vector<Kind> kinds(const std::vector<Kind>& except = {});
/// The kind that contends with this one: itself, unless it is shared.
Kind rival_of(Kind kind);

/// A hold of any kind, released when destroyed. Release it on the thread that took it.
class Hold : public LeaseView {
public:
    Hold() = default;
    explicit Hold(Lease lease) : LeaseView{lease.view()}, lease_{std::move(lease)} {}
    explicit Hold(const Lockable& locked) : LeaseView{locked.lease()}, locked_{locked} {}
    Hold(Hold&& other) noexcept;
    ~Hold() { release(); }

    /// Empty for the kinds that are held by `lock()`.
    Lease& lease() { return lease_; }
    void release();

private:
    Lease lease_;
    std::optional<Lockable> locked_;
};

/// A lock whose kind is chosen at run time. Thread-safe.
class AnyLock {
public:
    AnyLock(const Client& client, Kind kind, const std::string& name,
            const LockOptions& options = {});

    Hold try_for(Timeout wait) const;
    /// Throws if the lock stays busy for `promptly`.
    Hold take() const;

    /// These throw for a kind that lacks the interface.
    const Acquirable& leases() const { return leases_.value(); }
    Lockable lockable() const { return lockable_.value(); }

    /// The names that it takes, and their keys under the default prefix.
    const std::vector<std::string>& names() const { return names_; }
    std::vector<std::string> keys() const;

private:
    std::vector<std::string> names_;
    std::optional<Acquirable> leases_;
    std::optional<Lockable> lockable_;
};

/// A third of the default lease: what happens within it did not wait for an expiry.
inline constexpr std::chrono::milliseconds promptly{10'000};

}  // namespace redlock::test
