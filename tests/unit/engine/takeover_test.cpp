#include "fixture.hpp"

namespace redlock::detail {
namespace {

class TakeoverTest : public EngineTest {
protected:
    Call& succeed(std::optional<Millis> takes_back = 1h) {
        return ask(mutex_spec({}), Duration::max(), {"a"},
                   &kept_predecessors.emplace_back(Predecessors{{"giver", {}, takes_back}}));
    }
};

TEST_F(TakeoverTest, LeavingAHoldRenewsOnceAndReleasesNothing) {
    Call& call = hold();
    const LeasePtr lease = std::exchange(call.lease, nullptr);
    engine.holds.leave_for_takeover(*lease);
    EXPECT_FALSE(lease->held(runtime.now()));
    EXPECT_EQ(engine.session.releases.count, 1U);
    answer("renew", yes);
    run(60s);
    EXPECT_EQ(unanswered(), "");
    EXPECT_EQ(engine.session.releases.count, 0U);
}

TEST_F(TakeoverTest, LeavingAHoldAlsoLeavesAPlaceThatItsGrantDidNotRemove) {
    const LeasePtr lease = std::exchange(hold().lease, nullptr);
    lease->holds.front()->record()->note_place("me:1.1");
    engine.holds.leave_for_takeover(*lease);
    const Sent renewal = answer("renew", yes);
    const Sent leaving = answer("release", no);
    EXPECT_EQ(leaving.waiter(), "me:1.1");
    EXPECT_NE(leaving.owner(), renewal.owner());
}

TEST_F(TakeoverTest, RidesOutACutAndEndsAtTheFirstRefusal) {
    const Call& call = succeed();
    cut();
    EXPECT_EQ(answer("succeed", busy).argument(3), "giver");
    EXPECT_EQ(call.outcome, "busy");
}

TEST_F(TakeoverTest, GivesTheHoldBackOnlyIfNoUserHadItAndThePredecessorTakesIt) {
    Call& cancelled = succeed();
    run();
    cancelled.cancel({});
    run();
    const std::string owner = sent.at(0).owner();
    const Sent back = sent.at(1);
    EXPECT_EQ(back.operation + ' ' + back.owner() + ' ' + back.argument(3),
              "succeed giver " + owner);
    EXPECT_EQ(back.argument(2), "3600000");
    while (!unanswered().empty()) answer("succeed", number(10));

    Call& used = succeed();
    answer("succeed", number(11));
    release(used);
    answer("release", yes);

    Call& reader = succeed(std::nullopt);
    run();
    reader.cancel({});
    EXPECT_EQ(unanswered(), "succeed release");
}

TEST_F(TakeoverTest, TakesNoRefusalForFinalWhileAnEarlierTryIsBeingUndone) {
    Call& first = succeed();
    run();
    first.cancel({});
    const Call& second = succeed();
    answer("succeed", number(10));
    answer("succeed", number(11));
    answer("succeed", busy);
    answer("succeed", busy);
    EXPECT_EQ(second.outcome, "waiting");
    run(50ms);
    answer("succeed", number(12));
    EXPECT_TRUE(held(second));
}

}  // namespace
}  // namespace redlock::detail
