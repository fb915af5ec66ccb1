#include "fixture.hpp"

namespace redlock::detail {
namespace {

using AcquisitionTest = EngineTest;

TEST_F(AcquisitionTest, PausesAfterARefusalUntilItsRefreshOrAWakeUp) {
    const Call& call = ask();
    const Sent first = refuse();
    run(990ms);
    EXPECT_EQ(unanswered(), "");
    run(20ms);
    EXPECT_EQ(refuse().waiter(), first.waiter());
    publish(first.waiter());
    answer("acquire", number(10));
    EXPECT_EQ(call.outcome, "10");
}

TEST_F(AcquisitionTest, AWakeUpDuringAnAttemptMakesAnotherFollow) {
    ask();
    const Sent first = refuse();
    run(1s);
    publish(first.waiter());
    EXPECT_EQ(unanswered(), "acquire");
    answer("acquire", busy);
    EXPECT_EQ(unanswered(), "acquire");
}

TEST_F(AcquisitionTest, AsksAgainAsTheSameOwnerAfterACut) {
    const Call& call = ask(mutex_spec({}), 0s);
    run();
    const std::string owner = sent.at(0).owner();
    cut();
    EXPECT_EQ(answer("acquire", array({number(2), number(10), number(10)})).owner(), owner);
    EXPECT_EQ(call.outcome, "10");
}

TEST_F(AcquisitionTest, GivesBackAGrantThatComesAfterItsLease) {
    const Call& call = ask(leased(1s), 0s);
    run();
    run(1s);
    const Sent attempt = answer("acquire", number(10));
    EXPECT_EQ(answer("release", yes).owner(), attempt.owner());
    EXPECT_EQ(call.outcome, "failed");
}

TEST_F(AcquisitionTest, AHandOverCountsFromTheRequestThatItNames) {
    const Call& call = ask();
    const Sent attempt = refuse();
    const Time asked_by = runtime.now();
    run(400ms);
    hand_over(attempt);
    ASSERT_EQ(call.outcome, "77");
    EXPECT_EQ(unanswered(), "");
    EXPECT_LE(call.lease->deadline(), valid_until(asked_by, 30s));
    EXPECT_GT(call.lease->deadline(), valid_until(asked_by, 30s - 1ms));
}

TEST_F(AcquisitionTest, AHandOverMayOvertakeTheRefusalOfItsRequest) {
    const Call& call = ask();
    refuse();
    run(1s);
    hand_over(sent.at(0));
    answer("acquire", busy);
    EXPECT_TRUE(held(call));
    EXPECT_EQ(unanswered(), "");
}

TEST_F(AcquisitionTest, AGrantForAnEarlierRequestOnlyWakesIt) {
    const Call& call = ask();
    const Sent earlier = refuse();
    run(1s);
    refuse();
    hand_over(earlier);
    EXPECT_EQ(call.outcome, "waiting");
    EXPECT_EQ(unanswered(), "acquire");
}

TEST_F(AcquisitionTest, AGrantThatComesTooLongAfterItsRequestOnlyWakesIt) {
    const Call& call = ask(leased(800ms));
    const Sent attempt = refuse();
    run(101ms);
    hand_over(attempt);
    EXPECT_EQ(call.outcome, "waiting");
    EXPECT_EQ(answer("acquire", number(78)).owner(), attempt.owner());
}

TEST_F(AcquisitionTest, IgnoresAGrantThatIsMalformedOrAnothers) {
    const Call& call = ask();
    Sent attempt = refuse();
    for (const char* token : {"0", "-1", "x", "9007199254740992"}) hand_over(attempt, token);
    attempt.arguments[4].replace(0, 2, "you");
    hand_over(attempt);
    publish("=");
    publish(".");
    EXPECT_EQ(call.outcome, "waiting");
    EXPECT_EQ(unanswered(), "");
}

TEST_F(AcquisitionTest, OffersOnlyForARenewingLeaseThatNeedsOneToken) {
    const auto offers = [&](const LockSpec& spec, int callers) {
        std::vector<Call*> waiting;
        while (callers-- > 0) waiting.push_back(&ask(spec));
        const bool offered = !refuse().offer().empty();
        for (Call* call : waiting) call->cancel({});
        answer("release", no);
        return offered;
    };
    LockSpec pooled = mutex_spec({});
    pooled.pool = pool;
    EXPECT_TRUE(offers(mutex_spec({}), 1));
    EXPECT_TRUE(offers(permit_spec({}, 2), 1));
    EXPECT_FALSE(offers(mutex_spec({}), 2));
    EXPECT_FALSE(offers(leased(5s, false), 1));
    EXPECT_FALSE(offers(pooled, 1));
}

TEST_F(AcquisitionTest, KeepsItsOwnerIdUntilItHasTakenItsOfferBack) {
    ask();
    const std::string owner = refuse().owner();
    Sent attempt;
    int refreshes = 0;
    do {
        run(1s);
        attempt = answer("acquire", busy);
        ASSERT_EQ(attempt.owner(), owner);
    } while (attempt.offer() != "0" && ++refreshes < 10);
    EXPECT_EQ(attempt.offer(), "0");
    attempt = answer("acquire", busy);
    EXPECT_NE(attempt.owner(), owner);
    EXPECT_NE(attempt.offer(), "");
}

TEST_F(AcquisitionTest, WhenCancelledReleasesItsPlaceAndWhatItMayHaveBeenHanded) {
    Call& call = ask();
    const Sent attempt = refuse();
    call.cancel({});
    const Sent leaving = answer("release", yes);
    EXPECT_EQ(leaving.owner(), attempt.owner());
    EXPECT_EQ(leaving.waiter(), attempt.waiter());
    hand_over(attempt);
    run(1min);
    EXPECT_EQ(unanswered(), "");
}

TEST_F(AcquisitionTest, ARefusedTryAsksAgainAfterItsClientsUnwaitedRelease) {
    release(hold());  // The next release goes by its script's digest.
    answer("release", yes);
    Call& first = hold();
    engine.holds.release_in_background(*std::exchange(first.lease, nullptr), nullptr);
    const Call& second = ask(mutex_spec({}), 0s);
    answer("release", "-NOSCRIPT\r\n");
    answer("acquire", busy);
    EXPECT_EQ(unanswered(), "release");
    answer("release", yes);
    answer("acquire", busy);
    EXPECT_EQ(second.outcome, "busy");
}

}  // namespace
}  // namespace redlock::detail
