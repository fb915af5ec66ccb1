#include <csignal>

#include "command_fixture.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

/// A process's state as `ps` shows it. One that is gone counts as a zombie.
char state_of(int pid) {
    const Finished stat = run({"cat", "/proc/" + std::to_string(pid) + "/stat"}, {{}, true});
    return stat.status == 0 ? stat.output.at(stat.output.rfind(')') + 2) : 'Z';
}

bool comes_to(char state, int pid) {
    return eventually([&] { return state_of(pid) == state; });
}

int read_number(Process& process) { return std::stoi(process.read_line().value_or("")); }

class RunCommand : public CommandFixture {
protected:
    Process start(const std::string& script, Command flags = {}) const {
        flags.insert(flags.begin(), "run");
        flags.insert(flags.end(), {"job", "--", "sh", "-c", script});
        return Process{command_line(flags), options};
    }

    bool has_waiter() const {
        return eventually([&] { return !client.inspect("job").waiters.empty(); });
    }

    // Prints the shell's pid, then its child's.
    const std::string family = "echo $$; sleep 100 & echo $!; wait";
};

TEST_F(RunCommand, HoldsTheLockAndPassesOnTokenInputAndStatus) {
    const std::uint64_t before = client.mutex("job").acquire().token();
    options.environment.emplace_back("REDLOCK_TOKEN=1");
    Process job = start("echo $REDLOCK_TOKEN; read status; exit $status");
    const std::uint64_t token = std::stoull(job.read_line().value_or(""));
    EXPECT_GT(token, before);
    EXPECT_TRUE(mentions(client.inspect("job").holders.at(0).label, std::to_string(job.pid())));
    job.write("7\n");
    EXPECT_EQ(job.wait(), 7);
    EXPECT_EQ(job.read_all(), "");
    EXPECT_TRUE(server.lock_keys().empty());
    EXPECT_GT(client.mutex("job").acquire().token(), token);
}

TEST_F(RunCommand, ArgumentsReachTheCommandUntouched) {
    EXPECT_TRUE(
        ends(redlock({"run", "--", "-job", "--", "printf", "[%s]", "$(a) b", "", "--", "--help"}),
             0, "[$(a) b][][--][--help]"));
}

TEST_F(RunCommand, ACommandThatCannotStartEndsAsInAShell) {
    EXPECT_TRUE(ends(redlock({"run", "job", "--", "/no/such"}), 127, "cannot run /no/such"));
    EXPECT_TRUE(ends(redlock({"run", "job", "--", "/"}), 126, "cannot run /"));
    EXPECT_TRUE(server.lock_keys().empty());
}

TEST_F(RunCommand, BusyIsNotUnavailable) {
    const Lease lease = client.mutex("job").acquire();
    EXPECT_TRUE(ends(shell("$R run --wait 0 job -- echo ran"), 75, "held by " + own_label()));
    const Finished quiet = shell("$R run --wait 300ms --busy-status 0 job -- echo ran");
    EXPECT_EQ(quiet.status, 0);
    EXPECT_EQ(quiet.output, "");
    const Port closed;
    options = with_url(closed.address());
    EXPECT_TRUE(ends(shell("$R run --wait 0 job -- echo ran"), 69, closed.address()));
}

TEST_F(RunCommand, WaitsForTheHolder) {
    Lease lease = client.mutex("job").acquire();
    Process job = start("echo ran", {"--wait", "Forever", "--fair"});
    ASSERT_TRUE(has_waiter());
    lease.release();
    EXPECT_EQ(job.read_all(), "ran\n");
    EXPECT_EQ(job.wait(), 0);
}

TEST_F(RunCommand, ASignalEndsTheWait) {
    const Lease lease = client.mutex("job").acquire();
    Process job = start("echo ran", {"--wait", "1h"});
    ASSERT_TRUE(has_waiter());
    job.signal(SIGTERM);
    EXPECT_EQ(job.wait(), 128 + SIGTERM);
    EXPECT_EQ(job.read_all(), "");
}

TEST_F(RunCommand, ReadersAndPermitsShareTheLock) {
    EXPECT_TRUE(ends(shell("$R run --shared a -- $R run --shared a -- $R run --wait 0 a -- true"),
                     75, "and 1 more"));
    EXPECT_TRUE(
        ends(shell("P=\"$R run --wait 0 --permits 2 b --\"; $P $P $P true"), 75, "and 1 more"));
    EXPECT_TRUE(ends(shell("$R run --permits 2 c -- $R run --permits 3 c -- true"), 78, ""));
}

TEST_F(RunCommand, APeriodRunsOnce) {
    EXPECT_TRUE(ends(shell("$R run --once-per 366d job -- echo ran"), 0, "ran"));
    EXPECT_TRUE(ends(shell("$R run --once-per 366d job -- echo ran"), 75, "done for this period"));
}

TEST_F(RunCommand, ACrashedPeriodRunsAgainOnlyIfAsked) {
    for (const bool retry : {false, true}) {
        server.command({"FLUSHALL"});
        Command flags{"--once-per", "366d", "--lease", "1500ms", "--wait", "0"};
        if (retry) flags.emplace_back("--retry-crashed");
        Process crashing = start(family, flags);
        read_number(crashing);
        crashing.kill();
        ASSERT_TRUE(eventually([&] { return client.inspect("job").holders.empty(); }));
        EXPECT_EQ(start("true", flags).wait(), retry ? 0 : 75);
    }
}

TEST_F(RunCommand, TakesAQuorumFromFlagsOrTheEnvironment) {
    const Server second;
    Server third;
    options = with_url(server.url() + " " + second.url() + "\n" + third.url() + " ");
    EXPECT_TRUE(ends(shell("$R run --lease 1m job -- true"), 64, "guard"));
    EXPECT_TRUE(ends(shell("$R run --restart-guard 1h --lease 1m job -- echo ran"), 0, "ran"));
    third.kill();
    EXPECT_TRUE(
        ends(redlock({"run", "--url", server.url(), "--url", second.url(), "--url", third.url(),
                      "--restart-guard", "0", "job", "--", "cat", "/dev/null"}),
             0, ""));
    EXPECT_FALSE(second.keys().empty()) << "its token counter";
}

TEST_F(RunCommand, MinReplicasRefusesALoneMaster) {
    EXPECT_TRUE(
        ends(shell("$R run --min-replicas 1 --timeout 300ms --wait 0 job -- true"), 69, ""));
}

TEST_F(RunCommand, RenewsWhileTheCommandRuns) {
    Process job = start("echo 1; read line", {"--lease", "3s"});
    read_number(job);
    EXPECT_TRUE(eventually([&] { return client.inspect("job").holders.at(0).age > 3100ms; }));
    job.write("\n");
    EXPECT_EQ(job.wait(), 0);
}

TEST_F(RunCommand, ForwardsSignalsAndKeepsTheLockThroughTheCleanUp) {
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
        Process job = start("trap 'echo 2; read line; exit 9' " + std::to_string(signal) +
                            "; echo 1; while :; do sleep 0.01 & wait; done 2>/dev/null");
        ASSERT_EQ(read_number(job), 1);
        job.signal(signal);
        ASSERT_EQ(read_number(job), 2);
        EXPECT_EQ(client.inspect("job").kind, LockKind::mutex);
        job.write("\n");
        EXPECT_EQ(job.wait(), 9);
    }
}

TEST_F(RunCommand, IgnoredSignalsStayIgnored) {
    EXPECT_TRUE(ends(shell("env --ignore-signal=HUP,CHLD $R run job -- "
                           "sh -c 'kill -HUP $$ $PPID; exit 3'"),
                     3, ""));
}

TEST_F(RunCommand, AKilledCommandsChildrenGoBeforeTheLockDoes) {
    Process job = start(family, {"--kill-after", "100ms"});
    const int command = read_number(job);
    const int child = read_number(job);
    kill(command, SIGKILL);
    EXPECT_EQ(job.wait(), 128 + SIGKILL);
    EXPECT_TRUE(comes_to('Z', child));
}

TEST_F(RunCommand, WhatAFinishedCommandLeftRunningIsLetBe) {
    Process job = start("exec 3<&0; (read line <&3; echo $line) &");
    EXPECT_EQ(job.wait(), 0);
    job.write("alive\n");
    EXPECT_EQ(job.read_line(), "alive");
}

TEST_F(RunCommand, ALossStopsTheWholeGroupEvenIfItResists) {
    Process job = start("trap '' TERM; sleep 100 & trap 'echo 15' TERM; echo $!; wait; wait",
                        {"--lease", "2s", "--kill-after", "1s"});
    const int child = read_number(job);
    ASSERT_TRUE(client.force_release("job"));
    EXPECT_TRUE(mentions(job.read_line().value_or(""), "lost the lock job"));
    EXPECT_EQ(read_number(job), 15);
    EXPECT_EQ(job.wait(), 79);
    EXPECT_TRUE(comes_to('Z', child));
}

TEST_F(RunCommand, ALossFoundAtTheReleaseIsAFailure) {
    EXPECT_TRUE(ends(shell("$R run job -- $R release --force job"), 79, "lost the lock job"));
}

TEST_F(RunCommand, NothingOutlivesAKilledRedlockOrItsKilledGroup) {
    for (const int sign : {1, -1}) {
        server.command({"FLUSHALL"});
        Process job{clean({"bash", "-c",
                           "set -m; $R run job -- sh -c 'echo $PPID; " + family + "' & wait"}),
                    options};
        const int holder = read_number(job);
        const int command = read_number(job);
        const int child = read_number(job);
        ASSERT_EQ(kill(sign * holder, SIGKILL), 0);
        EXPECT_TRUE(comes_to('Z', command));
        EXPECT_TRUE(comes_to('Z', child));
    }
}

/// Runs a shell script on a terminal of its own, and types at it.
class OnATerminal : public RunCommand {
protected:
    void open(const std::string& script) {
        options.environment.insert(options.environment.end(), {"TERM=dumb", "HISTFILE="});
        terminal.emplace(clean({"script", "--quiet", "--return", "--command", script, "/dev/null"}),
                         options);
    }

    testing::AssertionResult shows(const std::string& text) {
        std::string screen;
        while (!mentions(screen, text)) {
            const auto line = terminal->read_line();
            if (!line) break;
            screen += *line + '\n';
        }
        return mentions(screen, text);
    }

    std::optional<Process> terminal;
};

TEST_F(OnATerminal, SaysWhomItWaitsFor) {
    Lease lease = client.mutex("job").acquire();
    open("$R run --wait 1h job -- echo ran");
    ASSERT_TRUE(shows("waiting for job, which is held by " + own_label()));
    lease.release();
    EXPECT_TRUE(shows("ran"));
}

TEST_F(OnATerminal, TheCommandReadsItAndThenGivesItBack) {
    open(
        "$R run job -- sed 's/^/alone /;q'; $R run job -- sed 's/^/piped /;q' | cat; "
        "sed 's/^/after /;q'");
    for (const std::string reader : {"alone", "piped", "after"}) {
        terminal->write("line\n");
        ASSERT_TRUE(shows(reader + " line"));
    }
    EXPECT_EQ(terminal->wait(), 0);
}

TEST_F(OnATerminal, APagerKeepsItWhileTheCommandRuns) {
    open("$R run job -- yes | { read first; sed 's/^/pager /;q' </dev/tty; }");
    terminal->write("line\n");
    EXPECT_TRUE(shows("pager line"));
}

TEST_F(OnATerminal, CtrlCEndsTheCommandAndTheScriptAroundIt) {
    for (const std::string pipe : {"", " | cat"}) {
        open("exec bash -c '$R run job -- sh -c \"echo ready; exec sleep 100\"" + pipe +
             "; echo went on'");
        ASSERT_TRUE(shows("ready"));
        terminal->write("\x03");
        EXPECT_FALSE(shows("went on"));
        EXPECT_EQ(terminal->wait(), 128 + SIGINT);
        EXPECT_TRUE(eventually([&] { return server.lock_keys().empty(); }, 10s));
    }
}

TEST_F(OnATerminal, CtrlZSuspendsTheJobAndFgResumesIt) {
    open("exec bash -mc '$R run job -- sed \"s/^/got /;2q\"; echo suspended; fg; echo status $?'");
    terminal->write("one\n");
    ASSERT_TRUE(shows("got one"));
    terminal->write("\x1a");
    ASSERT_TRUE(shows("suspended"));
    terminal->write("two\n");
    EXPECT_TRUE(shows("got two"));
    EXPECT_TRUE(shows("status 0"));
}

TEST_F(OnATerminal, AJobSuspendedPastItsLeaseDoesNotGoOn) {
    open(
        "exec bash -mc '$R run --lease 1500ms job -- sed \"s/^/got /\"; echo suspended; read; fg; "
        "echo status $?'");
    terminal->write("one\n");
    ASSERT_TRUE(shows("got one"));
    terminal->write("\x1a");
    ASSERT_TRUE(shows("suspended"));
    ASSERT_TRUE(eventually([&] { return server.lock_keys().empty(); }));
    terminal->write("\n");
    EXPECT_TRUE(shows("status 79"));
}

}  // namespace
}  // namespace redlock::test
