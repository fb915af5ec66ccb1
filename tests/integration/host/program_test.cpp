#include <cstdlib>

#include "fixture.hpp"
#include "support/certificates.hpp"

// How the host program is linked, unloads the library, and exits.

namespace redlock::test {
namespace {

TEST(Exit, AClientThatIsReconnectingOverTlsCrashesNothing) {
    if (!tls_is_built()) GTEST_SKIP() << "built without TLS";
    Deployment& servers = Deployment::shared(Topology::tls, true);
    for (const char* lifetime : {"static", "leaked"}) {
        for (int round = 0; round < 6; ++round) {
            servers.reset();
            std::vector<std::string> words{REDLOCK_HOST_PROGRAM, lifetime, servers.urls()[0]};
            ProcessOptions options;
            if (round % 3 != 0) {
                words.emplace_back("openssl-first");
                // Once OpenSSL has cleaned up, a client can no longer free its sessions.
                options.environment = {"ASAN_OPTIONS=detect_leaks=0"};
            }
            SCOPED_TRACE(join(words, " "));
            Process program{words, options};
            ASSERT_EQ(program.read_line(), "holding");

            // Each handshake is cut once the server has answered its hello.
            Proxy& proxy = servers.proxy(0);
            proxy.filter(Flow::replies, [](const std::string&) { return false; });
            const std::size_t before = proxy.accepted();
            proxy.cut();
            ASSERT_TRUE(eventually([&] { return proxy.accepted() > before; }));
            program.close_input();
            EXPECT_EQ(program.wait(), 0);
        }
    }
}

TEST(Plugin, AThreadThatLockedEndsSafelyAfterTheUnloading) {
    const Server server;
    const Finished program =
        run({REDLOCK_HOST_PROGRAM, "unload", server.url(), REDLOCK_HOST_PLUGIN});
    EXPECT_EQ(program.status, 0) << program.output;
}

TEST(OtherHiredis, IsRefusedWhenTheClientIsMade) {
    const char* library = std::getenv("REDLOCK_TEST_OTHER_HIREDIS");
    if (library == nullptr) GTEST_SKIP() << "set REDLOCK_TEST_OTHER_HIREDIS to a shared library";
    const Server server;
    const std::vector<std::string> words{REDLOCK_HOST_PROGRAM, "start", server.url()};
    EXPECT_EQ(run(words).status, 0);

    const Finished mixed = run(words, {{std::string{"LD_PRELOAD="} + library}});
    EXPECT_EQ(mixed.status, 3);
    EXPECT_TRUE(mentions(mixed.output, "build redlock with the hiredis that the program links"));
}

}  // namespace
}  // namespace redlock::test
