#include <csignal>

#include "command_fixture.hpp"

namespace redlock::test {
namespace {

class WatchCommand : public CommandFixture {
protected:
    Process start(Command flags = {}) const {
        flags.insert(flags.begin(), {"watch", "job"});
        return Process{command_line(flags), options};
    }

    static testing::AssertionResult prints(Process& watch, const std::string& part) {
        return mentions(watch.read_line().value_or("(no line)"), part);
    }
};

TEST_F(WatchCommand, PrintsALineNowAndAtEachChange) {
    Process text = start();
    Process json = start({"--json"});
    ASSERT_TRUE(prints(text, "Z  free"));
    ASSERT_TRUE(prints(json, R"({"name":"job","kind":"none","holders":[],)"));

    LockOptions noted;
    noted.note = "web-1:80";
    const Lease lease = client.mutex("job", noted).acquire();
    const std::string label = client.inspect("job").holders.at(0).label;
    EXPECT_TRUE(prints(text, "Z  held by " + label + " (\"web-1:80\")"));
    EXPECT_TRUE(prints(json, R"("note":"web-1:80")"));

    server.command({"PEXPIRE", "lock:job", "1"});
    EXPECT_TRUE(prints(text, "Z  free"));
    EXPECT_TRUE(prints(json, R"("holders":[])"));
}

TEST_F(WatchCommand, FailsAtTheStartAsOtherSubcommandsDo) {
    const Port closed;
    const Finished down = redlock({"watch", "job", "--url", closed.address()});
    EXPECT_TRUE(ends(down, 69, closed.address()));
    EXPECT_FALSE(mentions(down.output, "still trying"));
    EXPECT_TRUE(ends(shell("$R watch job --url redis://no:one@" + server.address()), 77, ""));
    EXPECT_TRUE(ends(shell("$R watch job >/dev/full"), 74, "cannot write"));
    EXPECT_TRUE(ends(shell("$R watch job >&-"), 74, "cannot write"));
}

TEST_F(WatchCommand, ReportsAnOutageAndGoesOn) {
    Proxy proxy{server.port()};
    Process watch = start({"--url", proxy.url()});
    ASSERT_TRUE(prints(watch, "free"));
    proxy.refuse();
    proxy.cut();
    EXPECT_TRUE(prints(watch, "redlock: out of touch"));
    const Lease lease = client.mutex("job").acquire();
    proxy.heal();
    // The observer prints one line and the watch the other, in either order.
    std::string lines = watch.read_line().value_or("");
    lines += watch.read_line().value_or("");
    EXPECT_TRUE(mentions(lines, "redlock: in touch"));
    EXPECT_TRUE(mentions(lines, "held by " + process_label()));
}

TEST_F(WatchCommand, StopsNamingAHolderThatItCannotSee) {
    Proxy proxy{server.port()};
    const Lease lease = client.mutex("job", renewed(std::chrono::seconds{2})).acquire();
    Process text = start({"--url", proxy.url()});
    Process json = start({"--url", proxy.url(), "--json"});
    ASSERT_TRUE(prints(text, "held by"));
    ASSERT_TRUE(prints(json, R"("kind":"mutex")"));
    proxy.refuse();
    proxy.cut();
    for (Process* watch : {&text, &json}) EXPECT_TRUE(prints(*watch, "redlock: out of touch"));
    EXPECT_TRUE(prints(text, "Z  unknown since then"));
    EXPECT_TRUE(prints(json, R"("out_of_touch":true)"));
}

TEST_F(WatchCommand, ReportsARefusal) {
    const Server strict;
    Process watch = start({"--url", strict.url()});
    ASSERT_TRUE(prints(watch, "free"));
    strict.command({"ACL", "SETUSER", "default", "resetkeys"});
    EXPECT_TRUE(prints(watch, "cannot be watched"));
    EXPECT_TRUE(watch.running());
}

TEST_F(WatchCommand, EndsQuietlyAtASignal) {
    for (const int signal : {SIGTERM, SIGHUP, SIGINT}) {
        Process watch = start();
        ASSERT_TRUE(prints(watch, "free"));
        watch.signal(signal);
        EXPECT_EQ(watch.wait(), signal == SIGINT ? 128 + SIGINT : 0);
        EXPECT_EQ(watch.read_all(), "");
    }
}

TEST_F(WatchCommand, EndsWithItsReaderThoughNothingChanges) {
    const Finished finished = shell("{ $R watch job; echo status $? >&2; } | read line");
    EXPECT_EQ(finished.output, "status 0\n");
}

}  // namespace
}  // namespace redlock::test
