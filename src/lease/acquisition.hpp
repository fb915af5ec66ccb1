#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lease/hold.hpp"

namespace redlock::detail {

/// Gets one name from Redis for a `Line`: attempt after attempt, with a place in the queue or
/// with pauses between, until it wins or is abandoned.
class Acquisition : public std::enable_shared_from_this<Acquisition> {
public:
    Acquisition(Engine& engine, ClaimPtr claim, Line& line);

    void start() { attempt(); }
    /// The lock may be free: ask again now, or as soon as the attempt under way has failed.
    void wake();
    /// Removes whatever it has left on Redis, in the background. The line is not called again.
    void abandon();

    /// Whether news on this channel may concern it.
    bool listens_on(const std::string& channel) const;
    /// Whether the next refresh of `other` can stand in for its own.
    bool can_ride_with(const Acquisition& other) const;

private:
    enum class Phase { attempting, pausing, idling, ended };

    bool queues() const;

    void on_timer();
    void attempt(std::vector<std::string_view> riders = {});
    Order order() const;
    void on_verdict(Verdict::Result result, const Round& round);
    void confirm_grant(const Round& first);
    void win(Time sent, std::uint64_t token, std::uint64_t last_token);
    void fail(const Votes& votes, std::optional<Failure> failure);
    void go_on(const std::optional<Failure>& failure, bool partial, Duration changes_in);
    Duration pause_when_busy(bool partial, Duration changes_in);
    void end();

    Engine& engine_;
    const ClaimPtr claim_;
    Line* line_;  // Null once ended.
    Timer timer_;
    std::shared_ptr<Stake> stake_;
    std::string waiter_;
    std::string channel_;
    std::vector<std::weak_ptr<Acquisition>> riders_;  // Of the attempt under way.
    std::optional<std::int64_t> seat_;
    Phase phase_ = Phase::attempting;
    bool has_place_ = false;  // An attempt that asked for one has been refused.
    bool asked_for_place_ = false;
    bool hearing_ = false;
    bool woken_ = false;
    bool repeat_ = false;
    unsigned repeats_ = 0;  // Attempts made at once, since the line was last told.
    unsigned refusals_ = 0;
    unsigned setbacks_ = 0;  // Failures or split votes in a row.
    Duration round_trip_{};
};

}  // namespace redlock::detail
