#pragma once

#include "lease/hold/heartbeat.hpp"
#include "lease/hold/token_publisher.hpp"

namespace redlock::detail {

/// All that one client holds, and what its users do with their leases. Each `done` may be called at
/// once.
class Holds {
public:
    Holds(Session& session, std::shared_ptr<LeaseCommons> commons);

    const Events& events() const { return events_; }
    TokenPublisher& tokens() { return tokens_; }
    bool any() const { return !holds_.empty(); }
    LeasePtr make_lease(SpecPtr first) const;
    std::shared_ptr<Hold> add(const Grant& grant);

    /// Once for each lease, lost or not. `done` may be empty.
    void release(LeaseState& lease, OwnerRecord::Released done);
    /// The same for a caller who may ask for the lock again before `done`.
    void release_in_background(LeaseState& lease, OwnerRecord::Released done);
    void extend(LeaseState& lease, Duration duration, Hold::Confirmed done) const;
    /// Lets the servers know soon that the lease's level has changed.
    void publish_level(const LeaseState& lease) const;
    /// In place of `release`: the lease is lost, and its keys are left to expire.
    void leave_to_expire(LeaseState& lease, const char* cause) noexcept;
    /// In place of `release`, for a lease that is held: its keys are left for a `Takeover`.
    void leave_for_takeover(LeaseState& lease);

    void check_behind(const Gate& gate) { heartbeat_.check_holds_behind(gate); }
    /// See `Engine::recover`.
    void recover() noexcept;

private:
    Session& session_;
    const std::shared_ptr<LeaseCommons> commons_;
    const Events events_{session_.runtime(), *commons_->notifier};
    List<Hold> holds_;
    Heartbeat heartbeat_{session_.deployment, holds_};
    TokenPublisher tokens_{session_, holds_};
};

}  // namespace redlock::detail
