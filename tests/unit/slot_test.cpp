#include <gtest/gtest.h>

#include "deployment/context.hpp"
#include "deployment/slot.hpp"
#include "deployment/slot_map.hpp"
#include "unit/inputs.hpp"

namespace redlock::detail::inputs {
namespace {

TEST(Slot, IsThatOfTheFirstHashTagOrTheWholeKey) {
    EXPECT_EQ(slot_of("123456789"), 0x31c3);  // The check value of CRC-16/XMODEM.
    EXPECT_EQ(slot_of("lock:{123456789}x"), 0x31c3);
    for (const auto& [key, part] :
         Cases{{"{a}{b}", "a"}, {"{{a}}", "{a"}, {"a{}{b}", "a{}{b}"}, {"}{", "}{"}, {"", ""}}) {
        EXPECT_EQ(hashed_part(key), part) << key;
    }
}

TEST(Slot, HasTheSmallestNumberInItAsItsTag) {
    EXPECT_EQ(tag_of(0), 3560U);
    for (std::uint16_t slot = 0; slot < slot_count; ++slot) {
        ASSERT_EQ(slot_of(std::to_string(tag_of(slot))), slot);
    }
    for (std::uint32_t tag = 0; tag < 110'000; ++tag) {
        ASSERT_LE(tag_of(slot_of(std::to_string(tag))), tag);
    }
}

TEST(SlotMap, LeavesOutRangesThatMakeNoSense) {
    const auto node = [](const char* host, int port) { return array({text(host), number(port)}); };
    const Reply map = array({
        array({number(5), number(16'383), node("", 2), node("replica", 3)}),
        array({number(0), number(16'384), node("a", 1)}),
        array({number(-1), number(4), node("a", 1)}),
        array({number(4), number(3), node("a", 1)}),
        array({number(0), number(4), node("?", 1), node("replica", 3)}),
        array({number(0), number(4), node("a", 65'536)}),
        text("junk"),
    });
    const std::vector<SlotRange> ranges = read_slot_map(map, {"asked", 1});
    ASSERT_EQ(ranges.size(), 1U);
    EXPECT_TRUE(ranges[0].first == 5 && ranges[0].last == 16'383);
    EXPECT_EQ(Location({{}, ranges[0].servers}).label(), "asked:2,replica:3");
}

TEST(SlotMap, ReadsRedirections) {
    for (const auto& [reply, meaning] : Cases{{"MOVED 1 a:2", "moved a:2"},
                                              {"ASK 1 ::1:2", "ask [::1]:2"},
                                              {"MOVED 1 :2", "moved asked:2"},
                                              {"MOVED 1 ?:2", ""},
                                              {"MOVED 1 a:0", ""},
                                              {"MOVED ", ""},
                                              {"ERR a:2", ""}}) {
        const auto way = read_redirect(reply, {"asked", 1});
        EXPECT_EQ(way ? (way->permanent ? "moved " : "ask ") + way->to.label() : "", meaning);
    }
}

}  // namespace
}  // namespace redlock::detail::inputs
