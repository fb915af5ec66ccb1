#include "deployment/tenure.hpp"

#include <gtest/gtest.h>

#include "verification/fuzz/fake_runtime.hpp"

namespace redlock::detail {
namespace {

class TenureTest : public ::testing::Test {
protected:
    static LifeReport with_replicas(std::int64_t count, std::int64_t written, std::int64_t copied) {
        LifeReport report;
        report.replicas = report.known_replicas = count;
        report.offset = written;
        report.least_replica_offset = copied;
        return report;
    }

    test::FakeRuntime runtime;
    ClientOptions options;
    Context context{runtime, options};
    Tenure tenure{context, [] {}, [] {}};
};

TEST_F(TenureTest, AMastersWordCountsForLessThanAGraceAfterItWasConfirmed) {
    EXPECT_FALSE(tenure.sure(existing_hold));
    tenure.confirm(runtime.now());
    runtime.pass(4s);
    EXPECT_TRUE(tenure.sure(existing_hold));
    EXPECT_TRUE(tenure.sure(30s));
    EXPECT_FALSE(tenure.sure(4s)) << "a key that a holder left there may have expired";
    runtime.pass(900ms);
    EXPECT_FALSE(tenure.sure(existing_hold));
}

TEST_F(TenureTest, OnlyAllItsReplicasConfirmIt) {
    tenure.note_replicas(runtime.now(), with_replicas(2, 10, 10));
    EXPECT_TRUE(tenure.sure(existing_hold));
    runtime.pass(5s);
    LifeReport one_side = with_replicas(1, 10, 10);
    for (const std::int64_t known : {2, -1}) {
        one_side.known_replicas = known;
        tenure.note_replicas(runtime.now(), one_side);
        EXPECT_FALSE(tenure.sure(existing_hold));
    }
}

TEST_F(TenureTest, AMasterWithNoReplicaKeepsItsHoldersButGrantsOnlyOnceConfirmed) {
    tenure.note_replicas(runtime.now(), with_replicas(0, 10, 10));
    EXPECT_FALSE(tenure.sure(existing_hold)) << "it may be a replaced master that has restarted";
    tenure.confirm(runtime.now());
    runtime.pass(1min);
    EXPECT_EQ(tenure.life()->sure_until, never);
    EXPECT_TRUE(tenure.sure(existing_hold));
    EXPECT_FALSE(tenure.sure(30s));
}

TEST_F(TenureTest, AGrantThatAllKnownReplicasHaveStillNeedsAConfirmation) {
    options.min_replicas = 1;
    tenure.note_replicas(runtime.now(), with_replicas(1, 10, 10));
    EXPECT_TRUE(tenure.sure(30s));
    runtime.pass(1min);
    EXPECT_EQ(tenure.life()->sure_until, never);
    EXPECT_TRUE(tenure.sure(existing_hold));
    EXPECT_FALSE(tenure.sure(30s)) << "a replica may have been added since, and promoted";
    tenure.note_replicas(runtime.now(), with_replicas(2, 10, 10));
    EXPECT_NE(tenure.life()->sure_until, never);
}

TEST_F(TenureTest, DecidersThatDoNotAnswerAreNotAskedForEachCall) {
    int asked = 0;
    Tenure unconfirmed{context, [&] { ++asked; }, [] {}};
    for (int call = 0; call < 1000; ++call) {
        unconfirmed.keep_fresh();
        runtime.pass(1ms);
    }
    EXPECT_EQ(asked, 5);
}

TEST_F(TenureTest, AWriteIsReplicatedOnceEveryReplicaHasPassedTheOffsetThatFollowedIt) {
    const Time first = runtime.now();
    tenure.note_replicas(first, with_replicas(1, 100, 50));
    runtime.pass(1s);
    tenure.note_replicas(runtime.now(), with_replicas(1, 200, 99));
    EXPECT_LT(tenure.life()->replicated_before, first);
    runtime.pass(1s);
    tenure.note_replicas(runtime.now(), with_replicas(1, 300, 100));
    EXPECT_EQ(tenure.life()->replicated_before, first);
}

}  // namespace
}  // namespace redlock::detail
