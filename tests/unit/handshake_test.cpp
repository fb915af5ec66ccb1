#include <gtest/gtest.h>

#include "redis/handshake.hpp"
#include "text/ascii.hpp"
#include "unit/inputs.hpp"

namespace redlock::detail::inputs {
namespace {

TEST(Handshake, LogsInAndLearnsWhatTheServerIs) {
    Handshake handshake{{"me", "a b\r\n"}, 2};
    EXPECT_EQ(handshake.commands(), wire_of(array({text("AUTH"), text("me"), text("a b\r\n")})) +
                                        wire_of(array({text("HELLO"), text("2")})) +
                                        wire_of(array({text("SELECT"), text("2")})) +
                                        wire_of(array({text("INFO")})));
    for (const Reply& reply : {text("OK"),
                               array({text("version"), text("7.2.4"), text("mode"),
                                      text("standalone"), text("role"), text("replica")}),
                               text("OK"), text("# Server\r\nuptime_in_seconds:31\r\n")}) {
        ASSERT_FALSE(handshake.finished());
        EXPECT_FALSE(handshake.read(reply));
    }
    EXPECT_TRUE(handshake.finished());
    const ServerInfo& server = handshake.server();
    EXPECT_TRUE(server.replica && server.mode == "standalone");
    EXPECT_TRUE(server.uptime() == 30s);
}

TEST(Handshake, DoesWithoutHelloAndInfo) {
    Handshake handshake{{}, 0};
    EXPECT_FALSE(handshake.read(error("ERR unknown command 'HELLO'")));
    EXPECT_FALSE(handshake.read(error("NOPERM this user has no permissions to run 'info'")));
    EXPECT_TRUE(handshake.finished());
    EXPECT_FALSE(handshake.server().uptime());
}

TEST(Handshake, FailsWithTheCauseAndWithoutThePassword) {
    const auto first = [](const char* password, const Reply& reply) {
        return Handshake{{"", password}, 0}.read(reply).value();
    };
    const Failure echoed = first("secret", error("ERR unknown command AUTH secret"));
    EXPECT_EQ(echoed.code, Errc::auth);
    EXPECT_FALSE(contains(echoed.message, "secret"));
    EXPECT_EQ(first("", error("NOAUTH Authentication required")).code, Errc::auth);
    EXPECT_EQ(first("", error("LOADING")).code, Errc::unavailable);
    EXPECT_EQ(first("", number(1)).code, Errc::protocol);
}

}  // namespace
}  // namespace redlock::detail::inputs
