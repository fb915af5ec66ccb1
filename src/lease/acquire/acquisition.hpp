#pragma once

#include "lease/acquire/attempt.hpp"
#include "lease/acquire/job_votes.hpp"

namespace redlock::detail {

/// Gets one hold from Redis, attempt after attempt. It marks its owner on becoming due, refused or
/// granted, and the owner then takes the next step.
///
///   state      leaves for   when
///   due        asking       the owner calls `ask`
///   asking     granted      a majority has granted, and stores the token
///   asking     refused      it has not, and what it did grant is released; or straight to due or
///                           pausing, as `next_after` says
///   refused    pausing      the owner calls `pause`
///   pausing    due          the pause is over, or it is woken
///   any        granted      a release has handed the lock over
///   any        cancelled    the owner calls `cancel`
class Acquisition : public std::enable_shared_from_this<Acquisition> {
public:
    enum class State { due, asking, refused, pausing, granted, cancelled };
    /// What the callers want of the next attempt.
    struct Terms {
        bool pooled;
        bool with_tokens;
        bool needs_place;
        bool leads;   ///< It is the acquisition that goes on waiting after a refusal.
        bool yields;  ///< Even without a place, it overtakes nobody.
    };

    /// With the number 0 it takes no place on Redis. One that `follows` enters with an earlier
    /// grant.
    Acquisition(Session& session, const SpecPtr& spec, Settling& owner, Place place, bool follows);

    State state() const { return state_; }
    std::uint64_t place() const { return place_.number; }
    bool has_place() const { return has_place_; }
    /// Once it is granted or refused.
    const Answer& answer() const { return answer_; }
    /// Once it is refused: for how long the job is done.
    Duration done_for() const { return done_for_; }

    void ask(const Terms& terms);
    void pause();
    /// The lock may be free: ask again now, or as soon as the attempt under way has failed.
    void wake();
    void on_handed_over(const HandOver& message);
    /// Removes in the background what it may hold, and if asked its place.
    void cancel(bool leave_place);

private:
    bool ended() const { return state_ == State::granted || state_ == State::cancelled; }
    void become(State next);
    void become_due() { become(State::due); }
    Order order(const Terms& terms) const;
    std::optional<std::uint64_t> next_offer(const Terms& terms);
    void on_answer(Answer answer);
    void go_on();

    Session& session_;
    const SpecPtr spec_;
    Settling& owner_;  // Not to be touched once it has ended.
    const Place place_;
    const bool follows_;
    State state_ = State::due;
    Timer timer_{Timer::calling<&Acquisition::become_due>(session_.runtime(), this)};
    Switchboard::Listener own_channel_{[this] { wake(); }};
    Switchboard::Listener foreign_channel_{[this] { wake(); }};
    std::uint64_t news_count_ = 0;  // The switchboard's, when the attempt was sent.
    std::shared_ptr<OwnerRecord> record_{std::make_shared<OwnerRecord>(session_, spec_)};
    std::shared_ptr<BackgroundRelease> own_release_{session_.releases.latest_of(*spec_)};
    std::optional<std::int64_t> seat_{first_seat(session_, *spec_)};
    std::string waiter_;  // The id of its place, once an attempt has asked for one.
    bool has_place_ = false;
    struct {
        std::uint64_t number = 0;  // Of the latest request, if that offered to be handed the lock.
        Time sent{};
        Time first_sent{};  // Under the present owner id.
    } offer_;
    Answer answer_;
    Refusal last_;
    JobRefusals job_refusals_;
    Duration done_for_{};
};

}  // namespace redlock::detail
