#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "lease/lease_state.hpp"
#include "lease/stake.hpp"

namespace redlock::detail {

class Line;

/// What the servers granted.
struct Grant {
    std::shared_ptr<Stake> stake;
    Time sent;
    /// The tokens that holders may use, in turn.
    std::uint64_t first_token;
    std::uint64_t last_token;
};

/// One name held on Redis, and its watchdog. Several leases may use it one after another.
class Hold : public std::enable_shared_from_this<Hold> {
public:
    /// No failure and `held` false means that the hold is lost.
    using Confirmed = std::function<void(bool held, const std::optional<Failure>&)>;

    Hold(Grant grant, Line& line);

    bool active() const { return active_; }
    Time deadline() const { return deadline_; }
    /// Null once it has stopped, or can no longer be passed on.
    Line* line() const { return line_; }
    void leave_line() { line_ = nullptr; }
    LeaseState* user() const { return user_; }

    std::uint64_t tokens_left() const { return last_token_ + 1 - next_token_; }
    /// Adds the hold to a lease, with the next token.
    void lend_to(LeaseState& lease);
    void take_back() { user_ = nullptr; }

    void extend(Duration duration, Confirmed done);
    /// It may outlast its lease, so it is not fit for another user.
    bool extended() const { return extended_; }
    /// Starts its lease afresh.
    void restart(Confirmed done) { prolong(options().lease, true, std::move(done)); }
    /// Makes a majority store `token`, or else a fresh block of tokens for this hold.
    void store_token(std::uint64_t token, Confirmed done);
    void reserve_tokens(Confirmed done);
    /// Tells the servers of the hold by `latest`, even if no renewal is due.
    void check_by(Time latest);

    /// Stops the watchdog, leaving the keys as they are.
    void stop();
    void release(Stake::Released done);

    std::uint32_t index = 0;  // Set by the engine.

private:
    Engine& engine() const { return stake_->engine(); }
    const LockOptions& options() const { return stake_->claim()->options; }
    /// Its lease still waits for other names, and has not begun for its user.
    bool gathering() const { return user_ != nullptr && user_->granted_at == never; }
    bool renews() const;

    void on_timer();
    Time next_contact() const;
    void schedule();
    void renew();
    void prolong(Duration duration, bool may_retry, Confirmed done);
    void refill(const Round& round, std::size_t server);
    void fence(std::uint64_t token, bool with_block, Confirmed done);
    /// Applies a vote on whether the hold still stands.
    bool survives(Verdict::Result result);
    void lose(const char* cause);

    bool active_ = true;
    bool renewing_ = false;
    bool extended_ = false;
    bool used_ = false;
    const std::shared_ptr<Stake> stake_;
    Line* line_;
    LeaseState* user_ = nullptr;  // Null while idle.
    Timer timer_;
    Time deadline_;
    Time renew_at_;
    Time check_at_ = never;
    std::uint64_t renewals_ = 0;
    std::uint64_t next_token_;
    std::uint64_t last_token_;
};

/// A handler for `count` confirmations that calls `done` after the last, with any one's failure.
Hold::Confirmed after_all(std::size_t count, std::function<void(std::optional<Failure>)> done);

}  // namespace redlock::detail
