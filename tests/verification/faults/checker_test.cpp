#include "checker.hpp"

#include <gtest/gtest.h>

namespace redlock::faults {
namespace {

using Lines = std::vector<std::string>;

// Leases are 100 long. Progress is asked of no worker unless the test says so.
Verdict judge(const std::string& text, int workers = 0) {
    return check(parse_history(text), workers, 100);
}

// The start of each violation, up to its colon.
Lines findings(const std::string& text) {
    Lines found = judge(text).violations;
    for (auto& line : found) line.erase(line.find(':'));
    return found;
}

TEST(Checker, AcceptsASoundRun) {
    const auto verdict = judge(R"(lease 0 a 1 10 110
write 0 a 1 15
lease 0 a 1 10 20
fault kill_worker 5 18 keeps
lease 1 a 2 20 40
lease 0 b 1 25 45
refused 0 a 1
write 1 a 2 30
write 0 b 1 35
final a 2
final b 1)",
                               2);
    EXPECT_EQ(verdict.violations, Lines{});
    EXPECT_EQ(verdict.lost_updates, 0U);
    EXPECT_EQ(verdict.allowed_overlaps, 0U);
}

TEST(Checker, CountsUpdatesThatWereOverwrittenOrAreMissing) {
    EXPECT_EQ(judge("write 0 a 1 10\nwrite 1 a 1 20\nfinal a 1").lost_updates, 1U);
    EXPECT_EQ(judge("write 0 a 1 10\nwrite 1 a 2 20\nfinal a 1").lost_updates, 1U);
    EXPECT_EQ(judge("write 0 a 1 10").lost_updates, 1U);
}

TEST(Checker, AllowsAnUpdateWhoseWorkerDiedBeforeRecordingIt) {
    EXPECT_EQ(judge("write 0 a 1 10\nwrite 1 a 3 20\nfinal a 4").lost_updates, 0U);
}

TEST(Checker, FindsEveryOverlapWithALongLease) {
    EXPECT_EQ(findings("lease 1 a 2 20 30\nlease 2 a 3 40 50\nlease 0 a 1 10 90"),
              (Lines{"overlap on a", "overlap on a"}));
}

TEST(Checker, AllowsAnOverlapOnlyWithinALeaseOfAFaultThatForgets) {
    const std::string overlap = "lease 0 a 1 100 300\nlease 1 a 2 200 400\n";
    const auto verdict = judge(overlap + "fault failover 150 200 forgets");
    EXPECT_EQ(verdict.violations, Lines{});
    EXPECT_EQ(verdict.allowed_overlaps, 1U);

    EXPECT_EQ(findings(overlap + "fault reshard 150 200 keeps"), Lines{"overlap on a"});
    EXPECT_EQ(findings(overlap + "fault failover 150 199 forgets"), Lines{"overlap on a"});
    EXPECT_EQ(findings(overlap + "fault failover 201 300 forgets"), Lines{"overlap on a"});
}

TEST(Checker, FindsATokenThatFallsOrRepeats) {
    EXPECT_EQ(findings("lease 0 a 5 10 20\nlease 1 a 4 30 40"), Lines{"token did not rise on a"});
    EXPECT_EQ(findings("lease 0 a 5 10 20\nlease 1 a 5 30 40"), Lines{"token did not rise on a"});
}

TEST(Checker, FindsTokensThatStartAfreshAfterARestart) {
    const std::string restart = "lease 0 a 50 10 20\nfault restart 30 40 forgets\n";
    EXPECT_EQ(findings(restart + "lease 1 a 1 50 60"), Lines{});
    EXPECT_EQ(findings(restart + "lease 1 a 1 50 60\nlease 1 a 2 150 160"),
              Lines{"token did not rise on a"});
}

TEST(Checker, IgnoresALeaseThatWasNeverSeenValid) {
    EXPECT_EQ(findings("lease 0 a 5 10 40\nlease 1 a 4 30 30"), Lines{});
}

TEST(Checker, WantsAWriteOfEveryWorkerAfterTheLastFault) {
    const auto verdict = judge(
        "fault long 0 50 keeps\nfault short 10 20 keeps\nwrite 0 a 1 40\nwrite 1 a 2 60\nfinal a 2",
        2);
    EXPECT_EQ(verdict.violations, Lines{"no progress after the faults: worker 0"});
}

TEST(Checker, TellsGrowthFromASpike) {
    EXPECT_EQ(findings("usage 0 100 4 8\nusage 0 9000 9 90\nusage 0 120 5 9"), Lines{});
    EXPECT_EQ(findings("usage 0 100 4 8\nusage 0 900 6 20\nusage 0 1700 8 32"),
              (Lines{"growth of heap KiB", "growth of threads", "growth of descriptors"}));
}

TEST(Checker, FindsSlightGrowthOnlyInALongRun) {
    const auto climb = [](int samples) {
        std::string text;
        for (int i = 0; i < samples; ++i) {
            text += "usage 0 " + std::to_string(300 * i / samples) + " 4 8\n";
        }
        return text;
    };
    EXPECT_EQ(findings(climb(60)), Lines{});
    EXPECT_EQ(findings(climb(900)), Lines{"growth of heap KiB"});
}

TEST(Checker, ReportsLeftoverKeysAndLinesThatItCannotRead) {
    EXPECT_EQ(judge("left lock:a\nlease 0 a\nworker 1 crashed").violations,
              (Lines{"key left: lock:a", "unexpected: lease 0 a", "unexpected: worker 1 crashed"}));
}

}  // namespace
}  // namespace redlock::faults
