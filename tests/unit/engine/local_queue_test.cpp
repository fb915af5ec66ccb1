#include "fixture.hpp"

namespace redlock::detail {
namespace {

using LocalQueueTest = EngineTest;

TEST_F(LocalQueueTest, LendsOneGrantToItsCallersInTurnAndThenReleasesIt) {
    Call& first = ask();
    Call& second = ask();
    answer("acquire", tokens(10, 20));
    EXPECT_EQ(first.outcome + " " + second.outcome, "10 waiting");
    release(first);
    EXPECT_EQ(second.outcome, "11");
    EXPECT_EQ(unanswered(), "");
    release(second);
    EXPECT_EQ(unanswered(), "release");
}

TEST_F(LocalQueueTest, ARenewalIsReportedInTheGroupOfThePresentHolder) {
    const auto in_group = [](const char* group) {
        LockOptions options{3s};
        options.group = group;
        return mutex_spec(options);
    };
    Call& first = ask(in_group("first"));
    const Call& second = ask(in_group("second"));
    answer("acquire", tokens(10, 20));
    release(first);
    ASSERT_EQ(second.outcome, "11");
    run(1s);
    answer("renew", yes);
    EXPECT_EQ(events.back().type, EventType::renewed);
    EXPECT_EQ(events.back().group, "second");
}

TEST_F(LocalQueueTest, AfterItsTurnAsksOnlyOnceTheReleaseIsAnsweredAndItHasRested) {
    Call& first = ask();
    ask();
    answer("acquire", tokens(10, 20));
    run(16ms);
    release(first);
    run(100ms);
    EXPECT_EQ(unanswered(), "release");
    answer("release", yes);
    EXPECT_EQ(unanswered(), "");
    run(2ms);
    EXPECT_EQ(unanswered(), "acquire");
}

TEST_F(LocalQueueTest, ReleasesAHoldThatHasNoTokenLeft) {
    Call& first = hold();
    const Call& second = ask();
    release(first);
    EXPECT_EQ(unanswered(), "release");
    EXPECT_EQ(second.outcome, "waiting");
}

TEST_F(LocalQueueTest, AsksAtOnceWhenTheHoldIsLost) {
    const Call& first = hold();
    ask();
    EXPECT_EQ(unanswered(), "");
    lose_lease(*first.lease, "the test says so", engine.holds.events());
    EXPECT_EQ(unanswered(), "acquire");
}

TEST_F(LocalQueueTest, TakesAPlaceBehindALongLocalHoldAndEndsThatHoldIfItWins) {
    const Call& first = hold();
    const Call& second = ask();
    run(249ms);
    EXPECT_EQ(unanswered(), "");
    run(2ms);
    EXPECT_NE(answer("acquire", number(30)).waiter(), "");
    EXPECT_FALSE(held(first));
    EXPECT_EQ(second.outcome, "30");
}

TEST_F(LocalQueueTest, IsNotSharedWithOtherOptionsOrWithATry) {
    ask();
    ask(leased(5s));
    ask(mutex_spec({}), 0s);
    EXPECT_EQ(unanswered(), "acquire acquire acquire");
}

TEST_F(LocalQueueTest, AsksForManyPermitsUntilRefusedAndThenForOne) {
    for (int i = 0; i < 1000; ++i) ask(permit_spec({}, 5));
    run();
    const auto has_place = [](const Sent& attempt) { return !attempt.waiter().empty(); };
    EXPECT_EQ(sent.size(), 64U);
    EXPECT_EQ(std::count_if(sent.begin(), sent.end(), has_place), 1);
    refuse();
    run(10s);
    EXPECT_EQ(unanswered(), "acquire");
    answer("acquire", number(10));
    EXPECT_EQ(unanswered(), "acquire acquire");
}

TEST_F(LocalQueueTest, ReadersFollowThePlaceThatTheySharedButLaterOnesDoNot) {
    for (int i = 0; i < 3; ++i) ask(reader_spec({}));
    publish(refuse().waiter());
    answer("acquire", number(10));
    ask(reader_spec({}));
    EXPECT_EQ(answer("acquire", number(11)).order(), "follow");
    EXPECT_EQ(answer("acquire", number(12)).order(), "follow");
    EXPECT_EQ(answer("acquire", busy).order(), "queue");
}

}  // namespace
}  // namespace redlock::detail
