#include <gtest/gtest.h>

#include "unit/inputs.hpp"

namespace redlock::detail::inputs {
namespace {

Reply random_reply(Dice& dice, int depth) {
    switch (dice.below(depth > 0 ? 6 : 4)) {
        case 0: return {};
        case 1: return number(static_cast<std::int64_t>(dice.below(SIZE_MAX)));
        case 2: return error(dice.text("ERR $*", 6));
        case 3: return text(dice.text({"a\r\n\0*", 5}, 6));
        default: break;
    }
    std::vector<Reply> items(dice.below(4));
    for (Reply& item : items) item = random_reply(dice, depth - 1);
    return array(std::move(items));
}

/// The replies in their wire form, and then "broken" if the parser is.
std::string parsed(std::initializer_list<std::string_view> chunks) {
    ReplyParser parser;
    std::string result;
    for (const std::string_view chunk : chunks) {
        parser.feed(chunk);
        while (const auto reply = parser.next()) result += wire_of(*reply);
    }
    return parser.broken() ? result + "broken" : result;
}

TEST(ReplyParser, ReadsRepliesSplitAtAnyByte) {
    Dice dice;
    for (int i = 0; i < 150; ++i) {
        std::string wire = wire_of(random_reply(dice, 3));
        wire += wire_of(random_reply(dice, 3));
        const std::string_view all = wire;
        for (std::size_t cut = 0; cut <= all.size(); ++cut) {
            ASSERT_EQ(parsed({all.substr(0, cut), all.substr(cut)}), wire) << cut;
        }
    }
}

TEST(ReplyParser, GivesNothingMoreAfterBytesThatAreNotResp2) {
    for (const char* bytes : {"HTTP/1.1 200 OK\r\n", "$x\r\n", "$-2\r\n", "*-2\r\n", ":1x\r\n",
                              ":99999999999999999999\r\n", "%0\r\n", "*1\r\n#t\r\n"}) {
        EXPECT_EQ(parsed({":1\r\n", bytes, ":2\r\n"}), ":1\r\nbroken") << bytes;
    }
}

TEST(ReplyParser, LimitsNesting) {
    const std::string deepest = repeated("*1\r\n", ReplyParser::max_depth) + ":1\r\n";
    EXPECT_EQ(parsed({deepest}), deepest);
    EXPECT_EQ(parsed({"*1\r\n", deepest}), "broken");
    EXPECT_EQ(parsed({repeated("*1\r\n", 100'000)}), "broken");
}

TEST(ReplyParser, LimitsTheItemsOfOneReplyBeforeTheyArrive) {
    EXPECT_EQ(parsed({"*1\r\n:1\r\n*500000\r\n"}), "*1\r\n:1\r\n");
    for (const char* header :
         {"*500001\r\n", "*300000\r\n*300000\r\n", "*2147483647\r\n", "*9223372036854775807\r\n"}) {
        EXPECT_EQ(parsed({header}), "broken") << header;
    }
}

TEST(ReplyParser, LimitsTheBytesOfOneReply) {
    const std::string half(ReplyParser::max_bytes / 2, 'a');
    EXPECT_EQ(parsed({"+", half, half}), "broken");
    EXPECT_EQ(parsed({"$2000000000\r\n", half, half}), "broken");
    const std::string large = wire_of(text(half));
    EXPECT_EQ(parsed({large, large, large}).size(), 3 * large.size());
}

}  // namespace
}  // namespace redlock::detail::inputs
