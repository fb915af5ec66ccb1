#include "fixture.hpp"

namespace redlock::detail {
namespace {

using TokenPublisherTest = EngineTest;
using Published = std::vector<std::string>;

TEST_F(TokenPublisherTest, ABriefHoldCostsNothing) {
    for (int turn = 0; turn < 5; ++turn) {
        Call& call = hold();
        run(400ms);
        release(call);
        answer("release", yes);
    }
    run(5s);
    EXPECT_EQ(published, Published{});
}

TEST_F(TokenPublisherTest, ALongHoldIsWrittenOnceForEachRenewalAndWithdrawnBeforeItsRelease) {
    Call& call = hold();
    run(1s);
    EXPECT_EQ(published, Published{"10"});
    run(9s);
    EXPECT_EQ(published, Published{"10"});
    answer("renew", yes);
    run(1s);
    release(call);
    EXPECT_EQ(answer("release", yes).replies_behind, "");
    run(5s);
    EXPECT_EQ(published, (Published{"10", "10", "10 withdrawn"}));
}

TEST_F(TokenPublisherTest, ATermIsPublishedAtOnceAndWithdrawnAfterItsLoss) {
    LockSpec term = leased(3s);
    term.election = true;
    hold(term);
    EXPECT_EQ(published, Published{"10 term"});
    run(1s);
    answer("renew", no);
    run(1s);
    EXPECT_EQ(published, (Published{"10 term", "10 term withdrawn"}));
}

TEST_F(TokenPublisherTest, OnlySoManyHoldsArePublished) {
    for (int count = 1; count <= 1100; ++count) {
        ask(mutex_spec({}), Duration::max(), {std::to_string(count).c_str()});
        answer("acquire", number(count));
    }
    run(1s);
    run(1s);
    EXPECT_EQ(published.size(), 1000U);
}

}  // namespace
}  // namespace redlock::detail
