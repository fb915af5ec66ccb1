#include "fixture.hpp"

namespace redlock::detail {
namespace {

class PooledNameTest : public EngineTest {
protected:
    PooledNameTest() { pooled.pool = pool; }

    /// Takes the name from Redis, and says whether the pool then keeps it.
    bool use(const char* name = "a") {
        Call& call = ask(pooled, Duration::max(), {name});
        answer("acquire", tokens(1, 1000));
        release(call);
        return engine.queues.is_pooled(*named(pooled, "", name));
    }

    LockSpec pooled = mutex_spec({10min});
};

TEST_F(PooledNameTest, IsKeptAndLentWithoutACommandUntilItHasBeenIdleTooLong) {
    ASSERT_TRUE(use());
    answer("renew", yes);  // A new subscription makes it check the hold.
    run(2s);
    Call& call = ask(pooled, 0s);
    run();
    EXPECT_EQ(call.outcome, "2");
    release(call);
    run(2990ms);
    EXPECT_EQ(unanswered(), "");
    run(20ms);
    answer("release", yes);
    EXPECT_TRUE(use());
}

TEST_F(PooledNameTest, PausesWhenAnotherClientAsksEvenDuringItsFirstUse) {
    Call& first = hold(pooled, tokens(1, 1000));
    answer("renew", yes);
    publish("?a");
    EXPECT_TRUE(held(first));
    release(first);
    answer("release", yes);
    EXPECT_FALSE(use());
    answer("release", yes);
    run(PooledName::pause_when_wanted);
    EXPECT_TRUE(use());
}

TEST_F(PooledNameTest, IsNotKeptFromAPollerOfItsOwnClient) {
    LockOptions polling;
    polling.wait = Wait::retry;
    ask(mutex_spec(polling));
    refuse();
    EXPECT_FALSE(use());
}

TEST_F(PooledNameTest, PausesAfterMaxHold) {
    ASSERT_TRUE(use());
    answer("renew", yes);
    for (int second = 0; second < 8; ++second) {
        release(ask(pooled, 0s));
        run(1s);
    }
    answer("release", yes);
    EXPECT_FALSE(use());
}

TEST_F(PooledNameTest, TheLeastRecentlyUsedMakesRoom) {
    ASSERT_TRUE(use("a"));
    answer("renew", yes);
    ASSERT_TRUE(use("b"));
    release(ask(pooled, 0s));
    ASSERT_TRUE(use("c"));
    EXPECT_EQ(unanswered(), "release");
    EXPECT_EQ(pool->size(), 2U);
    EXPECT_FALSE(engine.queues.is_pooled(*named(pooled, "", "b")));
}

}  // namespace
}  // namespace redlock::detail
