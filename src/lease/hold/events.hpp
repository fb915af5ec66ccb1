#pragma once

#include "io/runtime.hpp"
#include "lease/hold/lease_state.hpp"

namespace redlock::detail {

/// Turns what happens in the engine into events for the observer. An event for which there is no
/// memory is dropped, so that watching a lock never harms it.
///
/// With no observer, a loss that its holder has not heeded goes to standard error: when the lease
/// is let go of, or after a while if it is kept.
class Events {
public:
    Events(Runtime& runtime, Notifier& notifier) : runtime_{runtime}, notifier_{notifier} {}

    /// Returns the request's id.
    std::uint64_t request(const LockSpec& spec) const noexcept;
    void long_wait(const LockSpec& spec, std::uint64_t id, Time asked) const noexcept;
    /// With neither a lease nor a failure, the lock was busy.
    void result(const LockSpec& spec, std::uint64_t id, const LeaseState* lease, Time asked,
                const std::optional<Failure>& failure) const noexcept;
    /// `user` is null for a hold that is idle.
    void renewal(const LockSpec& spec, const LeaseState* user, Time sent,
                 const std::optional<Failure>& failure) const noexcept;
    void loss(LeaseState& lease, const char* cause) const noexcept;
    void release(LeaseState& lease, Time at, ReleaseStatus status) const noexcept;

private:
    void complain_unless_heeded(LeaseState& lease) const noexcept;
    template <class Fill>
    bool report(EventType type, const LockSpec& spec, const LeaseState* lease, Time since,
                const std::optional<Failure>& failure, Fill fill) const noexcept;

    Runtime& runtime_;
    Notifier& notifier_;
};

}  // namespace redlock::detail
