#include "lease/acquire/job_votes.hpp"

#include <gtest/gtest.h>

namespace redlock::detail {
namespace {

using Say = Vote::Say;

Vote refusal(JobNews news) {
    Vote vote{Say::no};
    vote.job = std::make_shared<const JobNews>(std::move(news));
    return vote;
}

Vote run_by(const char* runner) { return refusal({runner}); }
Vote granted() { return {Say::yes}; }
Vote crashed() { return refusal({{}, 1h}); }
Vote finished() { return refusal({{}, 1h, true}); }

TEST(JobVotes, AFinishedRunCountsOnOneServerAndACrashOnlyOnAMajority) {
    EXPECT_EQ(judge_job({granted(), granted(), finished()}).result, Verdict::Result::no);
    EXPECT_EQ(job_done_for({granted(), granted(), finished()}), 1h);
    EXPECT_EQ(judge_job({granted(), granted(), crashed()}).result, Verdict::Result::yes);
    EXPECT_EQ(job_done_for({granted(), run_by("a"), crashed()}), 0s);
    EXPECT_EQ(job_done_for({granted(), crashed(), crashed()}), 1h);
}

TEST(JobVotes, AMajorityStillWaitsForTheRest) {
    EXPECT_EQ(judge_job({granted(), granted(), Vote{}}).wait, Verdict::Wait::thoroughly);
}

TEST(JobVotes, ARefusalStandsIfOneRunnerHasAMajority) {
    EXPECT_TRUE(JobRefusals{}.stands({run_by("a"), run_by("a"), granted()}, "", {}));
    EXPECT_TRUE(JobRefusals{}.stands({run_by("a")}, "b", {}));
    EXPECT_FALSE(JobRefusals{}.stands({run_by("a"), run_by("b"), granted()}, "", {}));
    EXPECT_FALSE(JobRefusals{}.stands({run_by("a:1")}, "a", {})) << "it is our own, and leaving";
}

TEST(JobVotes, ASplitStandsOnceItStopsChangingOrHasGoneOnForLong) {
    const Votes one{run_by("a"), run_by("b"), granted()};
    const Votes other{run_by("c"), run_by("b"), granted()};
    JobRefusals still;
    EXPECT_FALSE(still.stands(one, "", Time{}));
    EXPECT_FALSE(still.stands(one, "", Time{} + 900ms));
    EXPECT_TRUE(still.stands(one, "", Time{} + 1s));

    JobRefusals restless;
    for (int second = 0; second <= 10; ++second) {
        EXPECT_EQ(restless.stands(second % 2 == 0 ? one : other, "", Time{} + second * 1s),
                  second == 10);
    }
}

TEST(JobVotes, OnlyTheVeryEndOfAPeriodIsTakenForTheNext) {
    EXPECT_EQ(wait_for_imminent_period(1h, 5h), 0s);
    EXPECT_EQ(wait_for_imminent_period(1h, 5h - 3s), 0s);
    EXPECT_EQ(wait_for_imminent_period(1h, 5h - 2s), 2021ms);
    EXPECT_EQ(wait_for_imminent_period(8s, 80s - 2s), 0s);
    EXPECT_EQ(wait_for_imminent_period(8s, 80s - 1s), 1011ms);
}

}  // namespace
}  // namespace redlock::detail
