#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "io/notifier.hpp"
#include "lease/protocol/lock_spec.hpp"

namespace redlock::detail {

class Hold;

/// What the leases of one client share, which keeps each of them small. It may outlive the client.
struct LeaseCommons {
    explicit LeaseCommons(std::shared_ptr<Notifier> tells) : notifier{std::move(tells)} {}

    const std::shared_ptr<Notifier> notifier;
    std::mutex mutex;  ///< Guards their loss callbacks.
    std::condition_variable callback_ended;
};

/// One user's lease: what `Lease` and `LeaseView` point to. It stands on one `Hold` for each name.
class LeaseState : public std::enable_shared_from_this<LeaseState> {
public:
    LeaseState(SpecPtr first, std::shared_ptr<LeaseCommons> commons);

    // Thread-safe.

    /// Whoever first sees the deadline pass ends the lease, so no renewal can bring it back.
    bool held(Time now) noexcept;
    /// `Time::min()` once it has ended.
    Time deadline() const noexcept { return deadline_.load(); }
    /// With `needed_by`, the callback may be dropped once that has expired.
    void on_lost(Callback<> callback, Delivery delivery = Delivery::in_turn,
                 std::optional<std::weak_ptr<void>> needed_by = {});
    /// Lets no loss callback start. With `wait`, it also waits for those that are running on
    /// other threads, unless it is called by one with `Delivery::at_once`.
    void silence(bool wait = true);
    /// A number that each renewal passes to the kind's script, such as how deep a re-entry is.
    std::uint32_t level() const noexcept { return level_.load(); }
    /// True if the engine has yet to be told of a change.
    bool set_level(std::uint32_t level) noexcept;

    const LeaseCommons& commons() const { return *commons_; }

    /// Set before the release, which then leaves a job still to do. So does the level 0.
    std::atomic<bool> undone{false};
    /// Its user has been told that it is not held.
    std::atomic<bool> loss_known{false};
    /// Its user will read the result of its release.
    std::atomic<bool> release_read{false};

    // Fixed before the user gets the lease.

    const SpecPtr spec;
    std::uint64_t token = 0;
    std::int64_t seat = 0;
    std::uint64_t id = 0;
    Time granted_at = never;
    unsigned fork_generation = 0;
    /// How many exceptions were unwinding when the user got it.
    int exceptions = 0;
    /// No user got it after all, and its ticket may no longer exist.
    bool undelivered = false;
    /// See `AsyncOptions`.
    bool release_asynchronously = false;

    // For the engine's thread alone.

    /// Follows the earliest of its holds' deadlines. False if it has ended.
    bool follow_holds();
    /// Ends the lease, and queues its callbacks. False if that was done before.
    bool lose() noexcept;
    void end() noexcept { deadline_.store(Time::min()); }
    std::uint32_t take_level() noexcept;

    std::vector<std::shared_ptr<Hold>> holds;
    /// The message of a loss that no observer has had.
    std::unique_ptr<std::string> untold_loss;

private:
    struct LossCallback;

    void post_callbacks() noexcept;

    std::atomic<Time> deadline_{never};
    std::atomic<std::uint32_t> level_{spec->is_job() ? 0U : 1U};
    std::atomic<bool> level_changed_{false};

    // Under the mutex of the commons.
    bool lost_ = false;
    bool silenced_ = false;
    std::uint32_t callbacks_running_ = 0;
    std::vector<std::shared_ptr<LossCallback>> callbacks_;

    const std::shared_ptr<LeaseCommons> commons_;
};

using LeasePtr = std::shared_ptr<LeaseState>;

}  // namespace redlock::detail
