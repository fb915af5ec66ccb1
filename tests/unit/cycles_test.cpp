#include "ops/cycles.hpp"

#include <gtest/gtest.h>

#include "text/ascii.hpp"

namespace redlock::detail {
namespace {

/// Each letter is a process. A capital is the same process with a new hold or place.
Contest contest(const std::string& name, const std::string& holders, const std::string& waiters,
                bool semaphore = false) {
    Contest lock{name, semaphore};
    for (const char c : holders) lock.holders.push_back({name + c, {lower(std::string{c})}});
    for (const char c : waiters) lock.waiters.push_back({name + c, {lower(std::string{c})}});
    return lock;
}

/// For each step, the process, what it holds and what it waits for.
std::string cycles_in(const std::vector<Contest>& earlier, const std::vector<Contest>& later) {
    std::string text;
    for (const Deadlock& cycle : find_cycles(earlier, later)) {
        for (const auto& step : cycle.steps)
            text += step.holder.label + step.holds + step.waits_for;
        text += ";";
    }
    return text;
}

std::string cycles_in(const std::vector<Contest>& both) { return cycles_in(both, both); }

TEST(Cycles, EachIsNamedOnceWithoutItsTail) {
    EXPECT_EQ(cycles_in({contest("0", "t", "u"), contest("1", "a", "ct"), contest("2", "b", "a"),
                         contest("3", "c", "b"), contest("4", "x", "y"), contest("5", "y", "x")}),
              "a12b23c31;x45y54;");
}

TEST(Cycles, AChainOrTheThreadsOfOneProcessAreNone) {
    EXPECT_EQ(cycles_in({contest("1", "a", "b"), contest("2", "b", "c")}), "");
    EXPECT_EQ(cycles_in({contest("1", "a", "ab"), contest("2", "a", "ab")}), "");
    EXPECT_EQ(cycles_in({contest("1", "ab", "ab", true)}), "");
}

TEST(Cycles, OneReaderBlocksAWriterButOnePermitBlocksNobody) {
    EXPECT_EQ(cycles_in({contest("1", "ac", "b"), contest("2", "b", "a")}), "a12b21;");
    EXPECT_EQ(cycles_in({contest("1", "ac", "b", true), contest("2", "b", "a")}), "");
    EXPECT_EQ(cycles_in({contest("1", "ac", "b", true), contest("2", "b", "ac")}),
              "a12b21;c12b21;");
}

TEST(Cycles, ACrossingThatHasMovedIsNone) {
    std::vector<Contest> before{contest("1", "a", "b"), contest("2", "b", "a")};
    EXPECT_EQ(cycles_in(before, {contest("1", "A", "b"), contest("2", "b", "a")}), "");
    EXPECT_EQ(cycles_in(before, {contest("1", "a", "B"), contest("2", "b", "a")}), "");
    std::vector<Contest> after = before;
    after[0].holders[0].info.token = 8;
    EXPECT_EQ(cycles_in(before, after), "a12b21;");
    before[0].holders[0].info.token = 7;
    EXPECT_EQ(cycles_in(before, after), "");
}

}  // namespace
}  // namespace redlock::detail
