#include "fixture.hpp"

namespace redlock::detail {
namespace {

using HoldTest = EngineTest;

TEST_F(HoldTest, IsRenewedEachThirdOfItsLeaseCountingFromTheRequest) {
    const Call& call = hold(leased(3s));
    run(980ms);
    EXPECT_EQ(unanswered(), "");
    run(20ms);
    const Time sent_by = runtime.now();
    run(500ms);
    answer("renew", yes);
    EXPECT_LE(call.lease->deadline(), valid_until(sent_by, 3s));
    EXPECT_GT(call.lease->deadline(), valid_until(sent_by, 2980ms));
}

TEST_F(HoldTest, StopsWhenARenewalIsRefused) {
    const Call& call = hold(leased(3s));
    run(1s);
    answer("renew", no);
    EXPECT_FALSE(held(call));
    run(1min);
    EXPECT_EQ(unanswered(), "");
}

TEST_F(HoldTest, IsNotBroughtBackByARenewalThatComesAfterItsDeadline) {
    const Call& call = hold(leased(3s));
    run(3s);
    answer("renew", yes);
    EXPECT_FALSE(held(call));
}

TEST_F(HoldTest, RetriesAFailedRenewal) {
    const Call& call = hold(leased(3s));
    run(1s);
    answer("renew", "-LOADING\r\n");
    run(150ms);
    answer("renew", yes);
    run(2500ms);
    EXPECT_TRUE(held(call));
}

TEST_F(HoldTest, WithAFixedLeaseEndsWithoutACommand) {
    const Call& call = hold(leased(3s, false));
    run(2960ms);
    EXPECT_TRUE(held(call));
    run(10ms);
    EXPECT_FALSE(held(call));
    EXPECT_EQ(unanswered(), "");
}

TEST_F(HoldTest, ThatWasHandedOverHasItsWholeLeaseAndIsReleasedWithAGap) {
    Call& call = ask();
    hand_over(refuse());
    run(40ms);
    EXPECT_EQ(unanswered(), "");
    EXPECT_GT(call.lease->deadline(), runtime.now() + 29s);
    release(call);
    EXPECT_EQ(answer("release", yes).keys, 3U);
    release(hold());
    EXPECT_EQ(answer("release", yes).keys, 4U) << "the counter lets a release hand over";
}

}  // namespace
}  // namespace redlock::detail
