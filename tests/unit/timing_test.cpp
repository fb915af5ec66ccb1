#include <gtest/gtest.h>

#include "lease/protocol/timing.hpp"
#include "unit/inputs.hpp"

namespace redlock::detail::inputs {
namespace {

TEST(Timing, ALeaseLosesOnePercentAndTwoMilliseconds) {
    EXPECT_EQ(valid_until(Time{5s}, 30s), Time{34'698ms});
}

TEST(Timing, AnExtensionCoversItsDriftAndARenewalIsDueByAThird) {
    Dice dice;
    for (int i = 0; i < 10'000; ++i) {
        const Time sent{Duration{dice.below(1ULL << 55U)}};
        const Duration lease = 10ms + Duration{dice.below(1ULL << (20 + dice.below(32)))};
        ASSERT_GE(valid_until(sent, with_drift(lease)), sent + lease);
        ASSERT_LE(next_renewal(sent, lease), sent + lease / 3);
        ASSERT_GE(next_renewal(sent, lease), sent + lease / 3 - lease / 100);
    }
}

TEST(Timing, PausesDoubleUpToTheLongest) {
    EXPECT_EQ(doubled(10ms, 1, 1s), 10ms);
    EXPECT_EQ(doubled(10ms, 4, 1s), 80ms);
    EXPECT_EQ(doubled(10ms, UINT32_MAX, 1s), 1s);
}

}  // namespace
}  // namespace redlock::detail::inputs
