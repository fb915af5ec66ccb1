#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "lease/hold/events.hpp"
#include "lease/protocol/owner_record.hpp"

namespace redlock::detail {

/// What the servers granted.
struct Grant {
    std::shared_ptr<OwnerRecord> record;
    /// When the request was sent, which the lease counts from.
    Time sent;
    /// The tokens that holders may use, in turn.
    std::uint64_t first_token;
    std::uint64_t last_token;
    /// Others are in the queue.
    bool wanted = false;
    /// If set, a release after so long only wakes the next waiter, and does not hand the lock over.
    std::optional<Duration> gap_after{};
};

/// Whoever may pass a hold on to another user.
struct Keeper {
    /// It is marked whenever the hold changes.
    Settling& owner;
    /// While the hold is `returned`: who is to be told once it is kept, or released.
    OwnerRecord::Released on_return{};
};

/// One name held on Redis, and its watchdog. Several leases may use it one after another.
///
///   state      leaves for   when
///   idle       lent         `lend_to`
///   lent       returned     its user is done, and it has a keeper
///   returned   idle         the keeper keeps it
///   any        stopped      it is lost or released; the list of `Holds` has it until then
class Hold : public Link<Hold>, public std::enable_shared_from_this<Hold> {
public:
    /// No failure and `held` false means that the hold is lost.
    using Confirmed = std::function<void(bool held, const std::optional<Failure>&)>;

    enum class State : std::uint8_t { idle, lent, returned, stopped };

    Hold(const Grant& grant, const Events& events);

    State state() const { return state_; }
    bool active() const { return state_ != State::stopped; }
    const LockSpec& spec() const { return *record_->spec(); }
    const std::shared_ptr<OwnerRecord>& record() const { return record_; }
    Time deadline() const { return deadline_; }
    bool renews() const;
    void set_keeper(Keeper* keeper) { keeper_ = keeper; }
    LeaseState* user() const { return user_; }

    std::uint64_t tokens_left() const { return last_token_ + 1 - next_token_; }
    /// Adds the hold to a lease, with the next token.
    void lend_to(LeaseState& lease);
    /// Returns it to its keeper, or with none releases it.
    void end_use(OwnerRecord::Released done);
    void keep_idle();

    void extend(Duration duration, Confirmed done);
    /// Renews with this lease from now on, if it is longer. For a hold that renews without end.
    void lengthen(Duration lease);
    /// The owner id, for a user who will check it on Redis. No later user then gets this hold.
    std::string reveal_owner();
    /// False once it was extended, and so may outlast a lease, or was revealed, or can get no more
    /// tokens.
    bool reusable() const { return reusable_; }
    /// Starts its lease afresh.
    void restart(Confirmed done) { prolong(options().lease, true, std::move(done)); }
    /// Tells the servers of its user's level now, and if that fails again in the background.
    void confirm(Confirmed done);
    /// Notes that the lease has a higher token than the hold was granted.
    void raise_last_token(std::uint64_t token);
    /// Makes a majority store `token`.
    void store_token(std::uint64_t token, Confirmed done);
    /// Gets a new block of tokens in the background, once half of the last is used.
    void reserve_tokens();
    /// Tells the servers of the hold by `latest`, even if no renewal is due.
    void check_by(Time latest, bool reported = true);
    /// Checks it now. If a server may have forgotten it, that waits for no renewal under way.
    void on_doubt();
    /// Its master may have been replaced, so only what the replicas have can be relied on.
    void fall_back_on_replicas();

    /// Why the latest renewal failed; null if a later one was confirmed, or none has failed.
    const Failure* renewal_failure() const { return renewal_failure_.get(); }

    /// Stops the watchdog, leaving the keys as they are.
    void stop();
    /// Says what its release is to leave of a job. A run is `whole` unless it was told of a loss.
    void end_run(bool undone, bool whole);
    void release(OwnerRecord::Released done);
    /// After the engine has dropped all requests: goes on if its lease does, and otherwise stops.
    void recover() noexcept;

private:
    Session& session() const { return record_->session(); }
    const LockOptions& options() const { return record_->spec()->options; }
    /// Its lease still waits for other names, and has not begun for its user.
    bool gathering() const { return user_ != nullptr && user_->granted_at == never; }
    void end_user();

    std::uint32_t take_level() const { return user_ != nullptr ? user_->take_level() : 1; }
    void on_timer();
    Time next_contact() const;
    void schedule();
    void renew();
    void prolong(Duration duration, bool may_retry, Confirmed done, bool reported = true);
    void ask_server(std::size_t server, const std::shared_ptr<Round>& round, RequestPtr renewal,
                    Duration duration);
    /// How long a key that is written now must last, by a server's clock, to outlast the deadline.
    Duration time_to_cover() const;
    void move_deadline(Time deadline);
    Time replicated_deadline() const;
    void refill(const Round& round, std::size_t server);
    void fence(std::uint64_t token, bool with_block, Confirmed done);
    /// Applies a vote on whether the hold still stands.
    bool survives(Verdict::Result result);
    void lose(const char* cause);

    State state_ = State::idle;
    bool renewing_ = false;
    bool reserving_ = false;
    bool reusable_ = true;
    bool used_ = false;
    bool removed_ = false;      // By somebody's doing, and not by a server that forgot it.
    bool reports_next_ = true;  // Whether the observer is told when the next renewal succeeds.
    const std::shared_ptr<OwnerRecord> record_;
    const Events& events_;
    Keeper* keeper_ = nullptr;
    LeaseState* user_ = nullptr;  // Set only while it is lent.
    std::unique_ptr<Failure> renewal_failure_;
    Timer timer_;
    Duration lease_ = options().lease;
    Time deadline_;
    Time deadline_set_at_;                // When Redis confirmed that deadline.
    Time earlier_replicated_deadline_{};  // The latest earlier one that all replicas had.
    Time renew_at_;
    Time check_at_ = never;
    Time gap_from_ = never;  // A release from then on does not hand the lock over.
    std::uint64_t renewals_ = 0;
    std::uint64_t next_token_;
    std::uint64_t last_token_;
    std::uint64_t low_on_tokens_ = tokens_left() / 2;
};

/// Ends a lease, tells its holder and stops its holds. Its keys stay until they expire or it is
/// released.
void lose_lease(LeaseState& lease, const char* cause, const Events& events) noexcept;

/// A handler for `count` confirmations that calls `done` after the last, with any one's failure.
Hold::Confirmed after_all(std::size_t count, std::function<void(std::optional<Failure>)> done);

}  // namespace redlock::detail
