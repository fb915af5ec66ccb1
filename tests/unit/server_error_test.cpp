#include <gtest/gtest.h>

#include "redis/server_error.hpp"
#include "text/ascii.hpp"
#include "unit/inputs.hpp"

namespace redlock::detail::inputs {
namespace {

TEST(ServerError, SaysWhetherToRetryAndWhetherTheCommandMayHaveRun) {
    struct Case {
        const char* reply;
        Errc code;
        Effect effect;
    };
    for (const auto& [reply, code, effect] : std::initializer_list<Case>{
             {"WRONGPASS invalid", Errc::auth, Effect::none},
             {"NOPERM no permissions", Errc::auth, Effect::none},
             {"ERR ACL failure in script", Errc::auth, Effect::unknown},
             {"ERR Error running script: -READONLY You can't", Errc::unavailable, Effect::none},
             {"LOADING the dataset", Errc::unavailable, Effect::none},
             {"ERR CROSSSLOT Keys in request", Errc::unavailable, Effect::none},
             {"CLUSTERDOWN", Errc::unavailable, Effect::none},
             {"ERR max number of clients reached", Errc::unavailable, Effect::none},
             {"NOREPLICAS Not enough", Errc::unavailable, Effect::unknown},
             {"ERR Error running script: -OOM command", Errc::server, Effect::unknown},
             {"MISCONF cannot persist", Errc::server, Effect::unknown},
         }) {
        EXPECT_EQ(classify_error(reply).code, code) << reply;
        EXPECT_EQ(classify_error(reply).effect, effect) << reply;
    }
}

TEST(ServerError, IsQuotedShortPrintableAndWithoutArguments) {
    EXPECT_PRED2(contains, classify_error("ERR \xc2\x9b[2J").message, "ERR \\xc2\\x9b[2J");
    EXPECT_PRED2(contains, classify_error("ERR \x1b[2J").message, "ERR \\x1b[2J");
    EXPECT_LT(classify_error(std::string(100'000, 'a')).message.size(), 300U);
    const Failure unknown = classify_error("ERR unknown command, with args beginning with: owner");
    EXPECT_FALSE(contains(unknown.message, "owner"));
}

TEST(ServerError, NamesWhatToChange) {
    EXPECT_EQ(classify_error("NOAUTH HELLO must be called with the client authenticated").message,
              "a login is needed (NOAUTH); give a user and password");
    EXPECT_PRED2(contains, classify_error("NOREPLICAS Not enough").message,
                 "min-replicas-to-write");
}

TEST(ServerError, NamesTheCommandThatScriptsMayNotCall) {
    const std::string script = "redis.call('GET', lock)\nlocal time = redis.call('TIME')\n";
    const std::string refusal = "ERR This Redis command is not allowed from script";
    EXPECT_PRED2(contains,
                 classify_error(refusal + " script: 5a, on @user_script:2.", script).message,
                 "locks need TIME in scripts");
    EXPECT_PRED2(contains, classify_error(refusal, script).message, "probably TIME");
}

}  // namespace
}  // namespace redlock::detail::inputs
