#include "redis/subscriber.hpp"

#include <gtest/gtest.h>

#include "verification/fuzz/fake_runtime.hpp"

namespace redlock::detail {
namespace {

/// It has joined the sharded channels "kept" and "left".
class Subscriptions : public testing::Test {
protected:
    Subscriptions() {
        dialling.locate = [](const auto& located) { located({"host", 1}, std::nullopt); };
        dialling.admit = [](const auto&, const auto&) { return std::optional<Failure>{}; };
        dialling.connect_timeout = dialling.command_timeout = 1min;
        subscriber.listen("kept", true);
        subscriber.listen("left", true);
        runtime.pass(1ms);
        server = runtime.open_streams().at(0);
        server->deliver("*0\r\n+info\r\n");
        push("ssubscribe", "kept");
        push("ssubscribe", "left");
        notices.clear();
    }

    void push(const std::string& type, const std::string& channel) const {
        server->deliver("*3\r\n+" + type + "\r\n+" + channel + "\r\n:1\r\n");
    }

    test::FakeRuntime runtime;
    Dialling dialling;
    std::string notices;
    Subscriber subscriber{runtime, dialling,
                          [this](const auto& channel, const auto&) { notices += channel + ' '; }};
    std::shared_ptr<test::FakeStream> server;
};

TEST_F(Subscriptions, OutlastTheErrorOfAnUnsubscribe) {
    subscriber.forget("left");
    push("sunsubscribe", "left");
    server->deliver("-MOVED 1 other:1\r\n");
    runtime.pass(1ms);
    EXPECT_NE(server->listener, nullptr);
    EXPECT_EQ(notices, "");
}

TEST_F(Subscriptions, ThatFollowTheErrorOfAnUnsubscribeGetTheirOwnReplies) {
    subscriber.forget("left");
    for (const char* channel : {"first", "moved", "last"}) subscriber.listen(channel, true);
    server->deliver("-MOVED 1 other:1\r\n");
    push("ssubscribe", "first");
    server->deliver("-MOVED 2 other:1\r\n");
    push("ssubscribe", "last");
    EXPECT_NE(server->listener, nullptr);
    EXPECT_TRUE(subscriber.listen("first", true));
    EXPECT_FALSE(subscriber.listen("moved", true));
    EXPECT_TRUE(subscriber.listen("last", true));
}

}  // namespace
}  // namespace redlock::detail
