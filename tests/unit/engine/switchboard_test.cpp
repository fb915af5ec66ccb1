#include "fixture.hpp"

namespace redlock::detail {
namespace {

using SwitchboardTest = EngineTest;

TEST_F(SwitchboardTest, TellsAChannelsListenersAndUnsubscribesAfterTheLast) {
    hold();  // A server that has never answered is not subscribed to.
    Switchboard& board = engine.session.switchboard;
    std::string heard;
    Switchboard::Listener first{[&] { heard += '1'; }};
    Switchboard::Listener second{[&] { heard += '2'; }};
    Switchboard::Listener other{[&] { heard += 'o'; }};
    EXPECT_TRUE(board.listen(first, 0, "x") && board.listen(second, 0, "x"));
    board.listen(other, 0, "y");
    run();
    EXPECT_EQ(std::exchange(heard, {}), "12o") << "joining is news";

    const auto count = board.news_count();
    board.leave(first, "x");
    board.announce("x");
    board.announce("unknown");
    run();
    EXPECT_EQ(heard, "2");
    EXPECT_EQ(board.news_count(), count + 2);
    EXPECT_EQ(channels.size(), 2U);
    board.leave(second, "x");
    run();
    EXPECT_EQ(channels, std::set<std::string>{"y"});
}

}  // namespace
}  // namespace redlock::detail
