#include "fixture.hpp"

namespace redlock::detail {
namespace {

class OwnerRecordTest : public EngineTest {
protected:
    OwnerRecordTest() { record->rename(false, {}); }

    void put() { record->put(0, record->requests().acquire({false, Order::any, {}, {}}), nullptr); }
    void end() {
        record->release(true, runtime.now() + 2s,
                        [this](ReleaseStatus result) { status = result; });
    }
    std::string owner_after_renaming(const std::string& reply) {
        record->rename(false, {});
        put();
        return answer("acquire", reply).owner();
    }

    std::optional<ReleaseStatus> status;
    const std::shared_ptr<OwnerRecord> record =
        std::make_shared<OwnerRecord>(engine.session, named(mutex_spec({}), "", "a"));
};

TEST_F(OwnerRecordTest, IsRenamedOnlyWhileNoServerMayHaveItsId) {
    const std::string refused = owner_after_renaming(busy);
    record->note_offer(true);
    EXPECT_EQ(owner_after_renaming(busy), refused);
    record->note_offer(false);
    const std::string granted = owner_after_renaming(yes);
    EXPECT_NE(granted, refused);
    EXPECT_EQ(owner_after_renaming(yes), granted);
}

TEST_F(OwnerRecordTest, ThatWasRefusedSendsNoRelease) {
    owner_after_renaming(busy);
    end();
    EXPECT_EQ(unanswered(), "");
    EXPECT_EQ(status, ReleaseStatus::lost);
}

TEST_F(OwnerRecordTest, ReleasesAgainAfterAGrantThatWasUnderWay) {
    put();
    run();
    end();
    answer("acquire", yes);
    EXPECT_EQ(unanswered(), "release release");
    answer("release", yes);
    answer("release", no);
    EXPECT_EQ(status, ReleaseStatus::released);
    EXPECT_EQ(engine.session.releases.count, 0U);
}

TEST_F(OwnerRecordTest, TakesAMissingKeyForNoLossIfAnEarlierTryMayHaveRun) {
    owner_after_renaming(yes);
    end();
    cut();
    answer("release", no);
    EXPECT_EQ(status, ReleaseStatus::unknown);
}

TEST_F(OwnerRecordTest, RetriesAReleaseUntilItsTimeIsUp) {
    owner_after_renaming(yes);
    end();
    const Time start = runtime.now();
    for (; unanswered() == "release" && runtime.now() < start + 1min; run(250ms)) {
        answer("release", "-LOADING\r\n");
    }
    EXPECT_GT(runtime.now(), start + 2s);
    EXPECT_LT(runtime.now(), start + 3s);
    EXPECT_EQ(engine.session.releases.count, 0U);
}

TEST_F(OwnerRecordTest, DoesNotRetryAReleaseAfterARefusedLogin) {
    owner_after_renaming(yes);
    end();
    answer("release", "-NOAUTH\r\n");
    run(1s);
    EXPECT_EQ(unanswered(), "");
    EXPECT_EQ(engine.session.releases.count, 0U);
}

}  // namespace
}  // namespace redlock::detail
