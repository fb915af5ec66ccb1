#include "lease/acquire/job_votes.hpp"

#include <algorithm>

#include "io/text.hpp"

namespace redlock::detail {
namespace {

/// Rivals give their shares back within a round trip, so shares that stay so long are no contest.
constexpr Duration settling_time = 1s;
constexpr Duration longest_contest = 10s;

bool saw_it_finished(const Vote& vote) { return vote.job && vote.job->finished; }

/// Empty where something other than a run is in the way, such as a waiter whose turn it is.
std::string_view runner_of(const Vote& vote) {
    return vote.job ? std::string_view{vote.job->runner} : std::string_view{};
}

}  // namespace

Verdict judge_job(const Votes& votes) {
    if (std::any_of(votes.begin(), votes.end(), saw_it_finished)) {
        return {Verdict::Result::no, Verdict::Wait::no_longer};
    }
    Verdict verdict = judge_grant(votes);
    const bool open = std::any_of(votes.begin(), votes.end(),
                                  [](const Vote& vote) { return vote.say == Vote::Say::pending; });
    if (open && verdict.wait != Verdict::Wait::fully) verdict.wait = Verdict::Wait::thoroughly;
    return verdict;
}

Duration job_done_for(const Votes& votes) {
    Duration shortest = Duration::max();
    std::size_t count = 0;
    for (const Vote& vote : votes) {
        if (!vote.job || vote.job->done_for <= 0s) continue;
        shortest = std::min(shortest, vote.job->done_for);
        count += vote.job->finished ? votes.size() : 1;
    }
    return count > votes.size() - majority_of(votes.size()) ? shortest : 0s;
}

bool JobRefusals::stands(const Votes& votes, std::string_view leaving, Time now) {
    bool settled = job_done_for(votes) > 0s;
    std::size_t runners = 0;
    for (const Vote& vote : votes) {
        const std::string_view runner = runner_of(vote);
        runners = 31 * runners + std::hash<std::string_view>{}(runner);
        const auto agreeing = std::count_if(votes.begin(), votes.end(), [&](const Vote& other) {
            return other.say == Vote::Say::no && runner_of(other) == runner;
        });
        const bool stays = leaving.empty() || !starts_with(runner, leaving);
        settled =
            settled || (stays && static_cast<std::size_t>(agreeing) >= majority_of(votes.size()));
    }
    if (std::exchange(runners_, runners) != runners || unsettled_since_ == never) {
        unchanged_since_ = now;
    }
    unsettled_since_ = settled ? never : std::min(unsettled_since_, now);
    return settled || now - unchanged_since_ >= settling_time ||
           now - unsettled_since_ >= longest_contest;
}

Duration wait_for_imminent_period(Duration period, Duration since_epoch) {
    const Duration left = period - since_epoch % period;
    if (left > std::min<Duration>(period / 8, 2500ms)) return 0s;
    return left + left / 100 + 1ms;  // A little longer, in case the server's clock is the slower.
}

}  // namespace redlock::detail
