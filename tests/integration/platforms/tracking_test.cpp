#include <csignal>

#include "integration/ops/command_fixture.hpp"

// `redlock run` where it cannot adopt orphans, and has to remember the processes that it has seen.

namespace redlock::test {
namespace {

bool has_ended(int pid) {
    const Finished stat = run({"cat", "/proc/" + std::to_string(pid) + "/stat"}, {{}, true});
    return stat.status != 0 || stat.output.at(stat.output.rfind(')') + 2) == 'Z';
}

int read_pid(Process& process) { return std::stoi(process.read_line().value_or("")); }

class Tracking : public CommandFixture {
protected:
    /// `script` prints the pid of a process that ignores SIGTERM. However the job ends, that must.
    void expect_stopped(const std::string& script) {
        for (const std::string cause : {"loss", "SIGTERM", "SIGKILL", "SIGKILL to the guard"}) {
            SCOPED_TRACE(cause);
            server.command({"FLUSHALL"});
            Process job{command_line({"run", "--lease", cause == "loss" ? "2s" : "1m",
                                      "--kill-after", "50ms", "job", "--", "sh", "-c",
                                      "echo $PPID; " + script + "; sleep 100"}),
                        options};
            const int guard = read_pid(job);
            const int descendant = read_pid(job);
            if (cause == "loss") client.force_release("job");
            if (cause == "SIGTERM") job.signal(SIGTERM);
            if (cause == "SIGKILL") job.signal(SIGKILL);
            if (cause == "SIGKILL to the guard") kill(guard, SIGKILL);
            EXPECT_EQ(job.wait(), cause == "loss" ? 79 : cause == "SIGTERM" ? 143 : 137);
            EXPECT_TRUE(eventually([&] { return has_ended(descendant); }));
        }
    }

    const std::string stubborn = "sh -c 'trap \"\" TERM; exec sleep 100'";
};

TEST_F(Tracking, AnOrphanInTheCommandsGroupIsStopped) {
    expect_stopped("echo $(" + stubborn + " >/dev/null & echo $!)");
}

TEST_F(Tracking, AnOrphanInItsOwnSessionIsStoppedIfItHadAParentForAWhile) {
    // The parent stays for several of the intervals at which redlock looks.
    expect_stopped("echo $(setsid " + stubborn + " >/dev/null & echo $!; sleep 0.5)");
}

}  // namespace
}  // namespace redlock::test
