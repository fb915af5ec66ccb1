#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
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

    /// `script` prints the pids of `count` descendants. However the job ends, they must.
    void expect_stopped(const std::string& script, std::size_t count) {
        for (const std::string cause : {"loss", "SIGTERM", "SIGKILL", "SIGKILL to the parent"}) {
            SCOPED_TRACE(cause);
            server.command({"FLUSHALL"});
            Process job = start("echo $PPID; " + script,
                                {"--lease", cause == "loss" ? "2s" : "1m", "--kill-after", "50ms"});
            const int parent = read_number(job);
            std::vector<int> descendants(count);
            for (int& pid : descendants) pid = read_number(job);
            if (cause == "loss") client.force_release("job");
            if (cause == "SIGTERM") job.signal(SIGTERM);
            if (cause == "SIGKILL") job.signal(SIGKILL);
            if (cause == "SIGKILL to the parent") kill(parent, SIGKILL);
            EXPECT_EQ(job.wait(), cause == "loss" ? 79 : cause == "SIGTERM" ? 143 : 137);
            for (const int pid : descendants) EXPECT_TRUE(comes_to('Z', pid));
            EXPECT_EQ(server.lock_keys().size(), job.wait() == 137 ? 1U : 0U);
        }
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
    EXPECT_TRUE(ends(shell("$R run --wait 0 job -- echo ran"), 75, "held by " + process_label()));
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
    const Lease reader = client.shared_mutex("a").readers().acquire();
    EXPECT_TRUE(ends(shell("$R run --shared a -- $R show a"), 0, process_label()));
    EXPECT_TRUE(ends(shell("$R run --wait 0 a -- true"), 75, "busy"));
    const Lease permit = client.semaphore("b", 2).acquire();
    EXPECT_TRUE(
        ends(shell("P=\"$R run --wait 0 --permits 2 b --\"; $P $P true"), 75, "and 1 more"));
    EXPECT_TRUE(ends(shell("$R run --permits 2 c -- $R run --permits 3 c -- true"), 78, ""));
}

TEST_F(RunCommand, ARunThatWouldWaitForItsOwnParentFailsAtOnce) {
    const Proxy alias{server.port()};
    const std::string inner = " -- $R run --wait forever --busy-status 0 ";
    for (const std::string& runs : std::vector<std::string>{
             "x" + inner + "x", "x -- $R run between" + inner + "x",
             "x" + inner + "--url " + alias.url() + " x", "x" + inner + "--shared x",
             "--shared x" + inner + "x", "--once-for 1h x" + inner + "--once-for 1h x",
             "--permits 3 --weight 2 x" + inner + "--permits 3 --weight 2 x",
             "--permits 2 x -- $R run --permits 2 x" + inner + "--permits 2 x"}) {
        server.command({"FLUSHALL"});
        EXPECT_TRUE(ends(shell("$R run " + runs + " -- true"), 64, "wait for its own parent"))
            << runs;
    }
}

TEST_F(RunCommand, AnInnerReaderDoesNotQueueBehindAWriterThatWaitsForTheOuter) {
    Process job =
        start("echo 1; read line; $R run --shared --wait forever job -- true", {"--shared"});
    read_number(job);
    const auto writer = client.shared_mutex("job").async_acquire(1h, [](AcquireResult) {});
    ASSERT_TRUE(has_waiter());
    job.write("\n");
    EXPECT_EQ(job.wait(), 64);
}

TEST_F(RunCommand, AnInnerRunThatNeedNotWaitForItsParentGoesAhead) {
    const Server other;
    for (const std::string& runs : std::vector<std::string>{
             "x -- $R run y", "x -- $R run --prefix other: x",
             "x -- $R run --url " + other.url() + " x", "--shared x -- $R run --shared x",
             "--permits 2 x -- $R run --permits 2 x"}) {
        EXPECT_TRUE(ends(shell("$R run " + runs + " -- echo ran"), 0, "ran")) << runs;
    }
    const Lease lease = client.mutex("y").acquire();
    EXPECT_TRUE(ends(shell("$R run x -- $R run --wait 0 y -- true"), 75, "busy"));
}

TEST_F(RunCommand, APasswordDoesNotStayInTheProcessList) {
    const Server guarded;
    guarded.command({"ACL", "SETUSER", "app", "on", ">s3cret", "~*", "&*", "+@all"});
    const std::string url = "redis://app:s3cret@" + guarded.address();
    for (const Command& flags : {Command{"--url", url}, Command{"--url=" + url}}) {
        Process job = start("echo $PPID; read line", flags);
        for (const int pid : {read_number(job), job.pid()}) {
            const std::string shown = read_file("/proc/" + std::to_string(pid) + "/cmdline");
            EXPECT_FALSE(shown.empty());
            EXPECT_FALSE(mentions(shown, "s3cret"));
        }
        job.write("\n");
        EXPECT_EQ(job.wait(), 0);
    }
}

TEST_F(RunCommand, AWeightTakesSeveralPermits) {
    const Lease two = client.semaphore("job", 5).weighted(2).acquire();
    EXPECT_TRUE(ends(shell("$R run --wait 0 --permits 5 --weight 3 job -- echo ran"), 0, "ran"));
    EXPECT_TRUE(ends(shell("$R run --wait 0 --permits 5 --weight 4 job -- true"), 75, "busy"));
}

TEST_F(RunCommand, AResizableRunGoesByItsOwnCount) {
    const std::string resizable = "$R run --wait 0 --resizable --permits ";
    EXPECT_TRUE(ends(shell(resizable + "0 --weight 2 job -- true"), 75, "by --permits 0"));
    const Lease permit = client.semaphore("job", 5).acquire();
    EXPECT_TRUE(ends(shell("$R run --permits 2 job -- true"), 78, "--resizable"));
    EXPECT_TRUE(ends(shell(resizable + "2 job -- echo ran"), 0, "ran"));
    EXPECT_TRUE(ends(shell(resizable + "1 job -- true"), 75, "held by " + process_label()));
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
    const Finished refused = shell("$R run --min-replicas 1 --wait 0 job -- echo started");
    EXPECT_TRUE(ends(refused, 69, "0 of the 1 replicas that --min-replicas asks for"));
    EXPECT_FALSE(mentions(refused.output, "started"));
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
                        {"--lease", "3s", "--kill-after", "1s"});
    const int child = read_number(job);
    ASSERT_TRUE(client.force_release("job"));
    const std::string said = "\n" + job.read_all();
    EXPECT_TRUE(mentions(said, "the lock \"job\" was lost"));
    EXPECT_TRUE(mentions(said, "\n15\n"));
    EXPECT_EQ(job.wait(), 79);
    EXPECT_TRUE(comes_to('Z', child));
}

TEST_F(RunCommand, ALossLeavesTimeToCleanUpWhicheverStreamsAreClosed) {
    for (const std::string closed : {"2>&-", ">&- 2>&-", "<&- >&- 2>&-"}) {
        const std::string job =
            "trap 'sleep 0.3; echo cleaned >&9; exit' TERM; $R release --force job >&9; sleep 100 "
            "& wait";
        EXPECT_TRUE(
            ends(shell("exec 9>&1; $R run --lease 3s job -- sh -c \"" + job + "\" " + closed), 79,
                 "cleaned"))
            << closed;
    }
}

TEST_F(RunCommand, ALossFoundAtTheReleaseIsAFailure) {
    EXPECT_TRUE(ends(shell("$R run job -- $R release --force job"), 79, "\"job\" was lost"));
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

/// Prints the pid of a process that is an orphan in a session of its own, and has no environment.
/// Then that of one under `timeout`, which starts a group.
const std::string runaways =
    "(env -i setsid sh -c 'trap \"\" TERM; echo $$; exec sleep 100' &); "
    "timeout 100 sh -c 'echo $$; exec sleep 100'; true";

TEST_F(RunCommand, DescendantsOutsideTheGroupAreStoppedToo) { expect_stopped(runaways, 2); }

// The next two also hold on the POSIX back end, which has to remember the processes that it saw.

const std::string stubborn = "sh -c 'trap \"\" TERM; exec sleep 100'";

TEST_F(RunCommand, AnOrphanInTheCommandsGroupIsStopped) {
    expect_stopped("echo $(" + stubborn + " >/dev/null & echo $!); sleep 100", 1);
}

TEST_F(RunCommand, AnOrphanInItsOwnSessionIsStoppedIfItHadAParentForAWhile) {
    // The parent stays for several of the intervals at which redlock looks.
    expect_stopped("echo $(setsid " + stubborn + " >/dev/null & echo $!; sleep 1.5); sleep 100", 1);
}

TEST_F(RunCommand, AChildFromBeforeItStartedIsNotItsToStop) {
    Process job{clean({"sh", "-c",
                       "exec 3<&0; (read line <&3; echo $line) & exec $R run job -- sh -c 'kill -9 "
                       "$PPID; sleep 100'"}),
                options};
    EXPECT_EQ(job.wait(), 137);
    job.write("alive\n");
    EXPECT_EQ(job.read_line(), "alive");
}

TEST_F(RunCommand, ASignalForEveryProcessOrForOneReachesTheJobOnce) {
    // The inner shell is the job, and the outer dies at once. USR1 makes it tell its count.
    const std::string counter =
        "echo $PPID; echo $$; sh -c 'n=0; trap \"n=\\$((n+1)); echo \\$n\" TERM; "
        "trap \"echo \\$n; exit\" USR1; echo $$; while :; do sleep 0.02 & wait; done' 2>/dev/null; "
        "true";
    const auto arrives_once = [&](const std::string& target) {
        SCOPED_TRACE(target);
        prctl(PR_SET_NAME, target == "redlock and parent" ? "sh" : "systemd");
        Process job = start(counter, {"--kill-after", "1m"});
        const int parent = read_number(job);
        const int command = read_number(job);
        const int worker = read_number(job);
        if (target != "parent") job.signal(SIGTERM);
        if (target != "redlock") kill(parent, SIGTERM);
        if (target == "all") kill(-command, SIGTERM);
        EXPECT_EQ(read_number(job), 1);
        const bool repeated = job.read_line(400ms).has_value();
        EXPECT_EQ(client.inspect("job").kind, LockKind::mutex);
        kill(worker, SIGUSR1);
        const int count = read_number(job);
        EXPECT_EQ(job.wait(), 128 + SIGTERM);
        return !repeated && count == 1;
    };
    for (const char* target : {"redlock", "parent", "redlock and parent"}) {
        EXPECT_TRUE(arrives_once(target)) << target;
    }
    // Copies that come over 200 ms apart count as two signals, and a loaded machine can part them.
    EXPECT_TRUE(arrives_once("all") || arrives_once("all"));
}

TEST_F(RunCommand, ItsGuardIsNotFoundUnderItsName) {
    const Finished seen = shell("$R run job -- sh -c 'cat /proc/$PPID/comm /proc/$PPID/cmdline'");
    EXPECT_TRUE(ends(seen, 0, "lock-guard\nlock-guard"));
    EXPECT_FALSE(mentions(seen.output, "redlock"));
}

TEST_F(RunCommand, AsPidOneItLeavesNoZombies) {
    const std::string container = "unshare --map-root-user --pid --kill-child --mount-proc ";
    if (shell(container + "true").status != 0) GTEST_SKIP() << "no PID namespace can be made here";
    // One child is redlock's from before, and one is an orphan of the command.
    EXPECT_TRUE(ends(shell(container + R"(sh -c 'sleep 0.1 & exec $R run job -- sh -c "
        orphan=\$(sleep 0.1 >/dev/null & echo \$!)
        while [ -e /proc/$! -o -e /proc/\$orphan ]; do sleep 0.02; done; echo reaped"')"),
                     0, "reaped"));
}

TEST_F(RunCommand, ContainersThatAreEachPidOneHaveDifferentLabels) {
    const std::string container = "unshare --map-root-user --pid --kill-child --mount-proc ";
    if (shell(container + "true").status != 0) GTEST_SKIP() << "no PID namespace can be made here";
    const std::string holding = container + "$R run job -- ";
    const Finished first = shell(holding + "$R show --json job | jq -j '.holders[0].label'");
    ASSERT_EQ(first.output.substr(0, 2), "1@");
    EXPECT_TRUE(ends(shell(holding + "$R release --force --holder " + first.output + " job"), 1,
                     "; it is held by 1@"));
}

TEST_F(RunCommand, SocketsFromSystemdAreAddressedToTheCommand) {
    const std::string command =
        "$R run job -- sh -c 'echo $((LISTEN_PID == $$)) $(cat <&3)' 3<<E\nopen\nE";
    EXPECT_TRUE(ends(shell("LISTEN_PID=$$ exec " + command), 0, "1 open"));
    EXPECT_TRUE(ends(shell("LISTEN_PID=1 exec " + command), 0, "0 open"));
}

TEST_F(RunCommand, AFullPipeDoesNotKeepALostJobRunning) {
    options.merge_errors = true;
    Process job = start("echo $$; exec yes", {"--lease", "2s"});
    const int command = read_number(job);
    client.force_release("job");
    EXPECT_TRUE(comes_to('Z', command));
    EXPECT_TRUE(mentions(job.read_all(), "was lost"));
    EXPECT_EQ(job.wait(), 79);
}

TEST_F(RunCommand, EveryLossNamesItsCause) {
    EXPECT_TRUE(ends(shell("$R run job -- $R release --force job"), 79, "key was deleted"));
    const Server refusing;
    options = with_url(refusing.url());
    Process job = start("echo 1; exec sleep 100", {"--lease", "2s"});
    read_number(job);
    refusing.command({"CONFIG", "SET", "min-replicas-to-write", "1"});
    EXPECT_TRUE(mentions(job.read_line().value_or(""), "NOREPLICAS"));
    EXPECT_EQ(job.wait(), 79);
}

class Deadlines : public RunCommand {
protected:
    /// Prints its guard's pid, its own and a child's. Both outlive SIGTERM, and it prints 15 at
    /// each.
    Process start_resisting() const {
        return start(
            "trap '' TERM; sleep 100 & trap 'echo 15' TERM; echo $PPID; echo $$; echo $!; "
            "while :; do wait; done",
            {"--lease", "4s", "--kill-after", "1h"});
    }

    /// Takes the lock as the next holder, and at that moment expects the job to be dead.
    void expect_dead_at_takeover(const std::vector<int>& pids) const {
        const Lease next = client.mutex("job").try_acquire_for(patience);
        ASSERT_TRUE(next.held());
        for (const int pid : pids) EXPECT_EQ(state_of(pid), 'Z');
    }

    static void expect_one_sigterm_and_a_loss(Process& job, const std::string& cause) {
        const std::string said = "\n" + job.read_all();
        EXPECT_TRUE(mentions(said, "the lock \"job\" was lost: " + cause));
        EXPECT_TRUE(mentions(said, ". Stopping the command"));
        EXPECT_TRUE(mentions(said, "\n15\n"));
        EXPECT_EQ(said.find("\n15\n"), said.rfind("\n15\n")) << said;
        EXPECT_EQ(job.wait(), 79);
    }
};

TEST_F(Deadlines, ACommandThatIsCutOffIsDeadBeforeTheNextHolderStarts) {
    Proxy proxy{server.port()};
    options = with_url(proxy.url());
    Process job = start_resisting();
    kill(read_number(job), SIGSTOP);  // The guard, so that redlock has to act by itself.
    const std::vector<int> pids{read_number(job), read_number(job)};
    proxy.hold(Flow::both);
    expect_dead_at_takeover(pids);
    expect_one_sigterm_and_a_loss(job, "Redis confirmed no renewal in time");
}

TEST_F(Deadlines, TheGuardKeepsItWhileRedlockIsFrozen) {
    Process job = start_resisting();
    read_number(job);
    const std::vector<int> pids{read_number(job), read_number(job)};
    job.freeze();
    expect_dead_at_takeover(pids);
    job.thaw();
    expect_one_sigterm_and_a_loss(job, "");
}

TEST_F(Deadlines, ACommandThatTheGuardStoppedIsNoSuccessThoughTheLeaseSurvives) {
    Process job = start("trap 'exit 0' TERM; echo $$; sleep 100 & wait", {"--lease", "3s"});
    const int command = read_number(job);
    job.freeze();
    EXPECT_TRUE(comes_to('Z', command));
    job.thaw();
    EXPECT_EQ(job.wait(), 79);
}

TEST_F(Deadlines, ACleanUpUnderALeaseThatIsRenewedGetsAllOfKillAfter) {
    Process job = start("exec 3<&0; (trap '' TERM; echo $$; read line <&3; echo $line) & wait",
                        {"--lease", "2s", "--kill-after", "1h"});
    kill(read_number(job), SIGKILL);
    ASSERT_TRUE(eventually([&] { return client.inspect("job").holders.at(0).age > 2100ms; }));
    job.write("cleaned\n");
    EXPECT_EQ(job.read_line(), "cleaned");
    EXPECT_EQ(job.wait(), 128 + SIGKILL);
}

TEST_F(Deadlines, WhatAFinishedCommandLeftRunningHasNone) {
    Process job =
        start("exec 3<&0; echo $$; read line; (read line <&3; echo $line) &", {"--lease", "2s"});
    const int command = read_number(job);
    job.freeze();
    job.write("\n");
    ASSERT_TRUE(comes_to('Z', command));
    ASSERT_TRUE(eventually([&] { return server.lock_keys().empty(); }));
    job.write("alive\n");
    EXPECT_EQ(job.read_line(), "alive");
}

class Jobs : public RunCommand {
protected:
    const std::vector<std::string> kinds{"--once-per", "--once-for"};
};

TEST_F(Jobs, TheCommandIsToldItsLockAndPeriod) {
    const auto year = std::chrono::seconds{366 * 24h}.count();
    const auto now = std::chrono::system_clock::now().time_since_epoch() / 1s;
    const std::string show = " -- sh -c 'echo \"[$REDLOCK_NAME|$REDLOCK_PERIOD]\"'";
    EXPECT_TRUE(ends(shell("$R run --once-per 366d 'a=b c'" + show), 0,
                     "[a=b c|" + std::to_string(now - now % year) + "]"));
    EXPECT_TRUE(ends(shell("$R run --once-per 366d outer -- $R run inner" + show), 0, "[inner|]"));
}

TEST_F(Jobs, ANameRunsOnceAndIsRemembered) {
    EXPECT_TRUE(ends(shell("$R run --once-for 48h job -- false"), 1, ""));
    EXPECT_TRUE(ends(shell("$R run --once-for 48h job -- true"), 75, "remembered for another"));
    EXPECT_TRUE(ends(shell("$R list"), 0, "once_for  (done)"));
}

TEST_F(Jobs, ANodeWithAClockThatIsAheadRunsTheNextPeriod) {
    ServerOptions settable;
    settable.settable_clock = true;
    const Server clocked{settable};
    options = with_url(clocked.url());
    const std::string job = "$R run --once-per 1h job -- sh -c 'echo ran $REDLOCK_PERIOD'";
    const auto now = [] { return std::chrono::system_clock::now().time_since_epoch(); };
    auto hour = std::chrono::ceil<std::chrono::hours>(now());
    // First the period that is ending has had no run, and then it has.
    for (int round = 0; round < 2; ++round, ++hour) {
        clocked.set_clock(std::chrono::floor<std::chrono::seconds>(hour - now()) - 1s);
        EXPECT_TRUE(ends(shell(job), 0, "ran " + std::to_string(hour / 1s)));
        EXPECT_TRUE(ends(shell(job), 75, "done for this period"));
    }
}

TEST_F(Jobs, AWaiterTakesOverAFailedRunAndTheNextEndsOnceItIsDone) {
    for (const auto& kind : kinds) {
        server.command({"FLUSHALL"});
        const Command flags{kind, "366d", "--retry-failed", "--wait", "10m"};
        const std::string script = "echo 1; read status; exit $status";
        Process failing = start(script, flags);
        read_number(failing);
        EXPECT_EQ(start("true", {kind, "366d"}).wait(), 75);
        Process second = start(script, flags);
        ASSERT_TRUE(has_waiter());
        failing.write("3\n");
        EXPECT_EQ(failing.wait(), 3);
        read_number(second);
        Process third = start(script, flags);
        ASSERT_TRUE(has_waiter());
        second.write("0\n");
        EXPECT_EQ(second.wait(), 0);
        EXPECT_EQ(third.wait(), 75);
    }
}

TEST_F(Jobs, AWaiterStaysForANewPeriodButNotToRepeatAName) {
    EXPECT_TRUE(ends(shell("J=\"$R run --once-per 600ms --wait 1m a -- true\"; $J && $J"), 0, ""));
    EXPECT_TRUE(
        ends(shell("J=\"$R run --once-for 5m --wait forever b -- true\"; $J && $J"), 75, ""));
}

TEST_F(Jobs, AShortOutageIsRiddenOutUnlessTheWaitSaysOtherwise) {
    for (const auto& kind : kinds) {
        server.command({"FLUSHALL"});
        Proxy proxy{server.port()};
        options = with_url(proxy.url());
        proxy.filter(Flow::requests, [](std::string&) { return false; });
        EXPECT_EQ(start("true", {kind, "366d", "--wait", "0"}).wait(), 69);
        const std::size_t in_one_try = proxy.accepted();
        Process job = start("echo ran", {kind, "366d"});
        ASSERT_TRUE(
            eventually([&] { return proxy.accepted() > 3 * in_one_try || !job.running(); }));
        proxy.heal();
        EXPECT_EQ(job.read_all(), "ran\n");
    }
}

TEST_F(Jobs, ASplitVoteIsNoReasonToSkip) {
    const Server second;
    Server third;
    third.kill();
    options = with_url(server.url() + " " + second.url() + " " + third.url());
    server.command({"SET", "lock:job", "another node's attempt", "PX", "600"});
    EXPECT_TRUE(ends(shell("$R run --restart-guard 0 --once-for 1h job -- echo ran"), 0, "ran"));
}

TEST_F(Jobs, AnUnconfirmedReleaseSaysThatTheJobMayRunAgain) {
    Proxy proxy{server.port()};
    options = with_url(proxy.url());
    Process job = start("echo 1; read line", {"--once-per", "366d", "--retry-crashed"});
    read_number(job);
    proxy.refuse();
    proxy.cut();
    job.write("\n");
    EXPECT_TRUE(mentions(job.read_line().value_or(""), "the job may run again"));
    EXPECT_EQ(job.read_line(2s), std::nullopt);
    EXPECT_TRUE(job.running());
    proxy.heal();
    EXPECT_EQ(job.wait(), 0);
    EXPECT_TRUE(client.inspect("job").holders.empty());
}

TEST_F(Jobs, ALostRunMayCountUnlessCrashesAreRetried) {
    EXPECT_TRUE(ends(shell("$R run --once-for 1h --retry-failed --lease 1s job -- sh -c "
                           "'$R release --force job; sleep 100'"),
                     79, "whose run may count as done without --retry-crashed"));
}

/// The manual's recipes, with this test's server and a `send-report` that fails when told to.
class Recipes : public RunCommand {
protected:
    Recipes() {
        write_file(directory.file("send-report"), "#!/bin/sh\necho sent\nexit $STATUS\n");
        shell("cd " + directory.path() + " && chmod +x send-report && ln -s $R redlock");
        options.environment.push_back("PATH=" + directory.path() + ":/usr/bin:/bin");
    }

    /// The text from after `start` up to `end`.
    std::string excerpt(const std::string& start, const std::string& end = "\n") const {
        const std::size_t found = manual.find(start);
        if (found == std::string::npos) throw std::runtime_error{"the manual lacks " + start};
        const std::size_t first = found + start.size();
        return manual.substr(first, manual.find(end, first) - first);
    }

    /// The server's clock stands mid-hour, so that no period ends during the test.
    void expect_one_run(const std::string& line, bool retries, int skipped) {
        SCOPED_TRACE(line);
        clocked.command({"FLUSHALL"});
        const auto now = std::chrono::system_clock::now().time_since_epoch();
        clocked.set_clock(std::chrono::floor<std::chrono::seconds>(70min - now % 1h));
        const std::string setup = "export REDLOCK_URL=" + clocked.url() + " STATUS=";
        if (retries) {
            EXPECT_TRUE(ends(shell(setup + "3; " + line), 3, "sent"));
        }
        EXPECT_TRUE(ends(shell(setup + "0; " + line), 0, "sent"));
        const Finished again = shell(setup + "0; " + line);
        EXPECT_EQ(again.status, skipped);
        EXPECT_EQ(again.output.empty(), skipped == 0) << again.output;
    }

    const std::string manual = read_file(REDLOCK_COMMAND_MANUAL);
    const TempDir directory;
    const Server clocked{ServerOptions{{}, false, false, {}, true}};
};

TEST_F(Recipes, Cron) {
    expect_one_run(excerpt("\n0 * * * * "), false, 0);
    std::string nightly = excerpt("\n30 4 * * * ");
    ASSERT_EQ(nightly.find('%'), nightly.find("\\%") + 1) << "cron ends a command at a bare %";
    expect_one_run(nightly.erase(nightly.find("\\%"), 1), true, 0);
}

TEST_F(Recipes, Systemd) {
    expect_one_run(excerpt("ExecStart=/usr/local/bin/"), true, 75);
    EXPECT_EQ(excerpt("SuccessExitStatus="), "75 143");
    if (shell("command -v systemd-analyze").status != 0) GTEST_SKIP() << "no systemd-analyze";
    for (const std::string unit : {"report.timer", "report.service"}) {
        write_file(directory.file(unit), excerpt("# /etc/systemd/system/" + unit, "```"));
    }
    const Finished verdict = shell("cd " + directory.path() +
                                   " && sed -i \"s|/usr/local/bin|$PWD|\" report.service && "
                                   "systemd-analyze verify ./report.timer ./report.service");
    EXPECT_EQ(verdict.status, 0) << verdict.output;
    EXPECT_FALSE(mentions(verdict.output, "report."));
}

TEST_F(Recipes, Kubernetes) {
    std::string words = excerpt("command: [", "]");
    words.erase(std::remove(words.begin(), words.end(), ','), words.end());
    expect_one_run(words, true, 0);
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
    ASSERT_TRUE(shows("waiting for job, which is held by " + process_label()));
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

TEST_F(OnATerminal, CtrlZReachesDescendantsInOtherGroups) {
    open(R"(exec bash -mc '$R run job -- sh -c "setsid sleep 100 & echo \$!; wait"; read; fg')");
    const int stray = read_number(*terminal);
    ASSERT_TRUE(eventually([&] { return getpgid(stray) == stray; }));
    terminal->write("\x1a");
    EXPECT_TRUE(comes_to('T', stray));
    terminal->write("\n");
    EXPECT_TRUE(comes_to('S', stray));
    kill(stray, SIGKILL);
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
