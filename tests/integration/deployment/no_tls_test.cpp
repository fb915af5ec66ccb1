#include "support/expectations.hpp"

namespace redlock::test {
namespace {

TEST(BuildWithoutTls, RefusesEveryUrlThatAsksForIt) {
    const Port port;
    const auto at = port.address();
    for (const auto& url :
         {"rediss://" + at, "rediss+sentinel://" + at + "/main", "rediss+cluster://" + at}) {
        EXPECT_TRUE(fails_with(Errc::invalid_argument, "OpenSSL", [&] { Client{url}.ping(); }));
    }
    EXPECT_TRUE(fails_with(Errc::invalid_argument, "OpenSSL",
                           [&] { Client::quorum({"rediss://" + at}).ping(); }));
}

}  // namespace
}  // namespace redlock::test
