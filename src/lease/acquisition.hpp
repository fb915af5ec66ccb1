#pragma once

#include <memory>
#include <optional>
#include <string>

#include "deployment/switchboard.hpp"
#include "lease/hold.hpp"
#include "lease/job_votes.hpp"

namespace redlock::detail {

struct PendingRelease;

/// Gets one hold from Redis for a `LocalQueue`, attempt after attempt.
///
///   state        leaves for    when
///   attempting   ended         a majority has granted, and stores the token; the queue is told
///   any          ended         a release has handed the lock over; the queue is told
///   attempting   refused       it has not, and what it did grant is released; the queue is told
///   refused      pausing       the queue calls `pause`; or at once, if rivals split the vote
///   pausing      attempting    the pause is over, or it is woken
///   any          ended         the queue calls `abandon`
class Acquisition : public std::enable_shared_from_this<Acquisition> {
public:
    /// `place` numbers the place that it takes on Redis; with 0 it takes none.
    Acquisition(Engine& engine, SpecPtr spec, LocalQueue& queue, std::uint64_t place, bool follows);

    void attempt();
    void pause();
    /// The lock may be free: ask again now, or as soon as the attempt under way has failed.
    void wake();
    /// A release has granted the lock, after the server saw the request with this number.
    void on_handed_over(std::uint64_t request, std::uint64_t token);
    /// Removes in the background what it may hold, and if asked its place. The queue is not called
    /// again.
    void abandon(bool leave_place);

    std::uint64_t place() const { return place_; }
    bool refused() const { return state_ == State::refused; }
    bool has_place() const { return has_place_; }

private:
    enum class State { attempting, refused, pausing, ended };

    std::optional<std::uint64_t> next_offer();
    void on_verdict(Verdict::Result result, const Round& round);
    void confirm_grant(const Round& first);
    void win(const Grant& grant);
    void fail(const Votes& votes, const std::optional<Failure>& failure);
    void weigh_job_refusal(const Votes& votes, bool offered_seat);
    bool keeps_owner() const;
    void go_on(const std::optional<Failure>& failure);
    void end();

    Engine& engine_;
    const SpecPtr spec_;
    LocalQueue& queue_;  // Not to be touched once ended.
    const std::uint64_t place_;
    const bool follows_;
    State state_ = State::attempting;
    Timer timer_;
    Switchboard::Listener own_channel_;
    Switchboard::Listener foreign_channel_;
    std::shared_ptr<OwnerRecord> record_;
    /// An earlier release of the lock by this client, which an attempt may overtake.
    std::shared_ptr<PendingRelease> own_release_;
    std::string waiter_;  // The id of its place, once an attempt has asked for one.
    std::optional<std::int64_t> seat_;
    bool has_place_ = false;
    bool contests_ = false;    // The vote on a claim or a job was split, and it will ask again.
    std::uint64_t offer_ = 0;  // The number of the latest request, if that made an offer.
    Time offered_at_{};        // Before that request was sent.
    Time offering_since_{};    // Under the present owner id.
    std::uint64_t news_count_ = 0;  // The switchboard's, when the attempt was sent.
    unsigned repeats_ = 0;          // Attempts made at once, since the queue was last told.
    unsigned most_repeats_ = 0;     // How many the last refusal calls for.
    Refusal last_;
    JobRefusals job_refusals_;
    Duration done_for_{};  // By the last refusal of a job.
};

}  // namespace redlock::detail
