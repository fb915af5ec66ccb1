#include <sys/wait.h>
#include <unistd.h>

#include "command_fixture.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

using Usage = CommandFixture;

TEST_F(Usage, HelpAndVersionNeedNoServer) {
    options = with_url("");
    EXPECT_TRUE(ends(redlock({"--help"}), 0, "doctor"));
    EXPECT_TRUE(ends(redlock({"run", "--help"}), 0, "--once-per"));
    EXPECT_TRUE(ends(redlock({"--version"}), 0, "redlock 1."));
    EXPECT_TRUE(ends(redlock({"list"}), 64, "pass --url redis://HOST:PORT or set REDLOCK_URL"));
}

TEST_F(Usage, MistakesAreNamed) {
    const std::vector<std::pair<Command, std::string>> cases{
        {{}, "name one of run, list"},
        {{"lst"}, "name one of run, list"},
        {{"list", "--jsno"}, "unknown option --jsno"},
        {{"list", "--url"}, "--url"},
        {{"show"}, "NAME is missing"},
        {{"show", ""}, "name"},
        {{"show", "a", "b"}, "too many arguments"},
        {{"release", "a"}, "needs --force"},
        {{"release", "--holder", "1@a", "a"}, "--force --holder LABEL NAME"},
        {{"release", "--force", "--holder", "", "a"}, "--holder needs a label"},
        {{"release", "--force", "--holder", "4121", "a"}, "--holder needs a label"},
        {{"release", "--force", "--holder", "4121@", "a"}, "--holder needs a label"},
        {{"list", ""}, "the PATTERN is empty"},
        {{"list", "--url", " "}, "--url is blank"},
        {{"list", "--url=", "a"}, "--url is blank"},
        {{"list", "--prefix", "--json"}, "--prefix needs a text"},
        {{"list", "--grace", "soon"}, "--grace needs a duration"},
        {{"run", "--lease=", "5", "--", "true"}, "--lease needs a duration"},
        {{"watch"}, "NAME is missing"},
        {{"run", "a"}, "NAME -- COMMAND"},
        {{"run", "--", "true"}, "NAME -- COMMAND"},
        {{"run", "a", "ls", "-l"}, "put -- before the command"},
        {{"run", "--wait", "soon", "a", "--", "true"}, "--wait needs a duration"},
        {{"run", "--lease", "0", "a", "--", "true"}, "lease"},
        {{"run", "--permits", "0", "a", "--", "true"}, "from 1 to 1000000, or 0 with --resizable"},
        {{"run", "--weight", "2", "a", "--", "true"}, "--weight requires --permits"},
        {{"run", "--resizable", "a", "--", "true"}, "--resizable requires --permits"},
        {{"run", "--permits", "2", "--weight", "0", "a", "--", "true"}, "from 1 to 10000"},
        {{"run", "--permits", "2", "--weight", "3", "a", "--", "true"}, "above the 2 permits"},
        {{"run", "--note", "--fair", "a", "--", "true"}, "--note needs a text"},
        {{"run", "--note", std::string(257, 'x'), "a", "--", "true"}, "the limit is 256"},
        {{"run", "--shared", "--permits", "2", "a", "--", "true"}, "excludes"},
        {{"run", "--once-per", "1h", "--once-for", "1h", "a", "--", "true"}, "excludes"},
        {{"run", "--once-for", "0", "a", "--", "true"}, "the time to remember"},
        {{"run", "--once-per", "0", "a", "--", "true"}, "the period"},
        {{"run", "--retry-failed", "a", "--", "true"}, "requires --once-per or --once-for"},
        {{"--generate", "csh"}, "one of man, bash"},
        {{"run", "--retry-crashed", "a", "--", "true"}, "requires --once-per"}};
    for (const auto& [arguments, message] : cases) {
        EXPECT_TRUE(ends(redlock(arguments), 64, message));
    }
    EXPECT_TRUE(server.keys().empty());
}

TEST_F(Usage, PasswordsNeverPrint) {
    const std::string url = "redis://user:s3cret@" + server.address();
    const std::vector<Command> cases{{url},
                                     {"list", url},
                                     {"show", "valkeys" + url.substr(5)},
                                     {"tcp" + url.substr(5)},
                                     {"show", url},
                                     {"show", "a", url},
                                     {"doctor", url},
                                     {"watch", url},
                                     {"release", "--force", "--holder", url, "a"},
                                     {"run", url, "--", "true"},
                                     {"list", "--uri", url},
                                     {"list", "--uri=" + url},
                                     {"list", "--password", "s3cret"},
                                     {"list", "-as3cret"},
                                     {"list", "--json=" + url},
                                     {"list", "--timeout", url},
                                     {"list", "--prefix", url, "--prefix", url},
                                     {"list", "--url", url},
                                     {"list", "--url", url + "/x"},
                                     {"list", "--url", url, "--url", url},
                                     {"list", "--url", "redis://user:s3cret"},
                                     {"doctor", "--url", url},
                                     {"doctor", "--json", "--url", url}};
    for (const Command& arguments : cases) {
        const Finished finished = redlock(arguments);
        EXPECT_NE(finished.status, 0) << finished.output;
        EXPECT_FALSE(mentions(finished.output, "s3cret"));
    }
    options = with_url("redis://user:s3cret s3cret@" + server.address());
    EXPECT_TRUE(ends(redlock({"list"}), 64, "%20"));
}

TEST_F(Usage, AStrayCharacterInANameOrPrefixIsRefusedByName) {
    const std::vector<std::pair<std::string, std::string>> cases{{"shop:\r", "a carriage return"},
                                                                 {"shop\r:", "a carriage return"},
                                                                 {"shop:\n", "a line break"},
                                                                 {"\"shop:\"", "a quote"},
                                                                 {"'shop':", "a quote"},
                                                                 {"\u201cshop:\u201d", "a quote"},
                                                                 {"shop: ", "a space"},
                                                                 {" shop:", "a space"},
                                                                 {"\ufeffshop:", "an invisible"},
                                                                 {"shop: # ours", "a # comment"}};
    for (const auto& [text, sign] : cases) {
        EXPECT_TRUE(ends(redlock({"run", text, "--", "true"}), 64, "name has " + sign));
        EXPECT_TRUE(ends(redlock({"show", "--", text}), 64, "name has " + sign));
        EXPECT_TRUE(ends(redlock({"list", text}), 64, "PATTERN has " + sign));
        EXPECT_TRUE(ends(redlock({"list", "--prefix=" + text}), 64, "--prefix has " + sign));
        EXPECT_TRUE(ends(run({"env", "REDLOCK_PREFIX=" + text, REDLOCK_COMMAND, "list"}, options),
                         64, "REDLOCK_PREFIX has " + sign));
    }
    EXPECT_TRUE(server.keys().empty());
}

TEST_F(Usage, AnOddNameOrAnEmptyPrefixIsTakenOnlyOnPurpose) {
    server.command({"MSET", "'p' job\r", "x", "job", "x"});
    EXPECT_TRUE(ends(redlock({"release", "--force", "--verbatim", "--prefix", "'p'", " job\r"}), 0,
                     "released"));
    for (const std::string blank : {"", "' '", "'\r'", "'\"\"'"}) {
        const std::string show = "REDLOCK_PREFIX=" + blank + " $R show ";
        EXPECT_TRUE(ends(shell(show + "job"), 64, "REDLOCK_PREFIX is set but blank"));
        EXPECT_TRUE(ends(shell(show + "--prefix= job"), 0, "another library"));
    }
}

TEST_F(Usage, OtherPastedValuesGiveTheCleanResult) {
    const Server second;
    const Server third;
    const std::vector<std::pair<std::string, std::string>> wrappers{
        {"", "\r"}, {" ", " "}, {"\"", "\"\r"}, {"'", "'"}, {"\ufeff", "\u00a0"}};
    for (const auto& wrapper : wrappers) {
        const auto pasted = [&](const std::string& text) {
            return wrapper.first + text + wrapper.second;
        };
        options = with_url(pasted(server.url()));
        EXPECT_TRUE(ends(
            redlock({"run", "--url", pasted(server.url()), "--wait", pasted("forever"), "--lease",
                     pasted("1m"), "--permits", pasted("5"), "--weight", pasted("3"), "--note",
                     "hi\r", "job", "--", REDLOCK_COMMAND, "show", "job", "--json\r"}),
            0, R"("note":"hi","weight":3})"));
        EXPECT_TRUE(ends(redlock({"release", "--force", "--holder", pasted("1@a/0"), "job"}), 1,
                         "not held by 1@a/0;"));
        for (const std::string& quorum :
             {pasted(server.url() + " " + second.url() + " " + third.url()),
              pasted(server.url()) + " " + pasted(second.url()) + " " + pasted(third.url())}) {
            options = with_url(quorum);
            EXPECT_TRUE(ends(redlock({"list\r"}), 0, "NAME"));
        }
    }
}

TEST_F(Usage, TheOptionsOfRecoveryGoBeforeOrAfterTheSubcommand) {
    EXPECT_TRUE(ends(shell("$R --grace 0 run --allow-eviction job -- echo ran"), 0, "ran"));
    EXPECT_TRUE(ends(shell("$R --allow-eviction show --grace 2s job"), 0, "not held"));
}

TEST_F(Usage, GraceAndEvictionAreAsTheOptionsSay) {
    Server own{{{"maxmemory-policy allkeys-lru"}}};
    options = with_url(own.url());
    ASSERT_TRUE(ends(shell("$R run job -- echo ran"), 0, "ran"));
    own.save();
    own.restart();
    EXPECT_TRUE(ends(shell("$R --grace 10m run --wait 0 job -- echo ran"), 69, "take theirs back"));
    EXPECT_TRUE(ends(shell("$R --grace 0 run --wait 0 job -- echo ran"), 0, "ran"));

    own.command({"SETRANGE", "ballast", "100000000", "x"});
    own.command({"CONFIG", "SET", "maxmemory",
                 std::to_string(std::stoll(own.info("used_memory")) / 95 * 100)});
    EXPECT_TRUE(mentions(shell("$R --grace 0 run job -- echo ran").output, "--allow-eviction"));
    EXPECT_TRUE(ends(shell("$R --grace 0 --allow-eviction run job -- echo ran"), 0, "ran"));
}

TEST_F(Usage, EveryFormOfUrlIsKeptFromBecomingALocksName) {
    for (const char* url :
         {"tls://:secret@host", "\"ssl://:secret@host\"", "host:6380,password=secret"}) {
        const Finished finished = redlock({"show", url});
        EXPECT_TRUE(ends(finished, 64, "put --url before it"));
        EXPECT_FALSE(contains(finished.output, "secret"));
    }
}

TEST_F(Usage, ALockMayBeNamedAfterAnotherKindOfUrl) {
    EXPECT_TRUE(ends(redlock({"show", "ssh://git@example.com/app"}), 0, "not held"));
    EXPECT_TRUE(ends(redlock({"list", "https://example.com/"}), 0, "NAME"));
}

TEST_F(Usage, EachKindOfFailureHasItsStatus) {
    const Port closed;
    EXPECT_TRUE(ends(redlock({"list", "--url", closed.address()}), 69, closed.address()));
    EXPECT_TRUE(ends(redlock({"list", "--url", "redis://no:one@" + server.address()}), 77, ""));
    EXPECT_TRUE(ends(shell("$R list >/dev/full"), 74, "cannot write"));
}

TEST_F(Usage, AdviceNamesWhatCanBeTyped) {
    EXPECT_TRUE(ends(redlock({"list", "--url", server.url() + "," + server.address()}), 64,
                     "a --url for each"));
    EXPECT_TRUE(ends(redlock({"list", "--prefix", "{"}), 64, "--prefix \"{\""));
    EXPECT_TRUE(ends(redlock({"list", "--timeout", "0"}), 64, "--timeout is 0 ms"));
    EXPECT_TRUE(ends(redlock({"doctor", "--min-replicas", "1"}), 1, "lower --min-replicas"));
}

TEST_F(Usage, TheManPageAndCompletionsHaveEveryOptionOfTheHelp) {
    const std::string options_in =
        " | sed 's/[\\]-/-/g; s/ -l / --/' | grep -oE -e '--[a-z][a-z-]+' | sort -u";
    const Finished help =
        shell("for c in '' run list show watch release doctor; do $R $c --help; done" + options_in);
    ASSERT_TRUE(ends(help, 0, "--once-for\n"));
    for (const char* format : {"man", "bash", "zsh", "fish"}) {
        EXPECT_EQ(shell("$R --generate "s + format + options_in).output, help.output) << format;
    }
    if (shell("command -v groff").status != 0) GTEST_SKIP() << "no groff";
    EXPECT_EQ(shell("$R --generate man | groff -man -ww -z").output, "");
}

TEST_F(Usage, TheManPageAndCompletionsHaveAGlobalOptionOnce) {
    EXPECT_EQ(shell(R"($R --generate man | grep -cF 'fB\-\-prefix')").output, "1\n");
    EXPECT_EQ(shell("$R --generate zsh | grep -cF -e '--prefix=['").output, "1\n");
    EXPECT_EQ(shell("$R --generate fish | grep -cF -e '-l prefix '").output, "1\n");
}

TEST_F(Usage, BashCompletesSubcommandsAndTheirOptions) {
    const auto completed = [this](const std::string& words) {
        return run({"bash", "-c",
                    "source <($R --generate bash); COMP_WORDS=(redlock " + words +
                        "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _redlock; echo ${COMPREPLY[*]}"},
                   options)
            .output;
    };
    EXPECT_EQ(completed("r"), "run release\n");
    EXPECT_EQ(completed("--prefix list run --once"), "--once-per --once-for\n");
    EXPECT_EQ(completed("list --once"), "\n");
    EXPECT_EQ(completed("run --wait ''"), "\n");
    EXPECT_EQ(completed("run job -- ls --once"), "\n");
}

TEST_F(Usage, FishAndZshAcceptTheirCompletions) {
    if (shell("command -v fish && command -v zsh").status != 0) GTEST_SKIP() << "no fish or zsh";
    EXPECT_TRUE(ends(shell("$R --generate zsh | zsh -fn"), 0, ""));
    const TempDir home;
    options.environment.push_back("HOME=" + home.path());
    EXPECT_TRUE(ends(run({"fish", "--no-config", "-c",
                          "$R --generate fish | source; complete -C 'redlock run --once-f'"},
                         options),
                     0, "--once-for\t"));
}

using Reports = CommandFixture;

TEST_F(Reports, ListAndShowNameHoldersAndWaiters) {
    const Lease lease = client.mutex("job:1").acquire();
    const Lease permit = client.semaphore("vendor", 3).acquire();
    const auto waiter = deployment.client().mutex("job:1").async_acquire(1h, [](AcquireResult) {});
    ASSERT_TRUE(eventually([&] { return !client.inspect("job:1").waiters.empty(); }));

    EXPECT_TRUE(ends(redlock({"list"}), 0, "job:1   mutex      " + process_label()));
    EXPECT_FALSE(mentions(redlock({"list", "job:*"}).output, "vendor"));
    EXPECT_TRUE(ends(redlock({"show", "job:1"}), 0, "AGE\n1      " + process_label()));
    EXPECT_TRUE(ends(redlock({"show", "vendor"}), 0, "permits  3"));
    EXPECT_TRUE(ends(redlock({"show", "free"}), 0, "not held"));
    EXPECT_TRUE(ends(shell("$R list --json | jq -c 'map([.name, .kind, .permits, "
                           "(.waiters | length), .holders[0].time_left_ms > 0])'"),
                     0, R"([["job:1","mutex",null,1,true],["vendor","semaphore",3,0,true]])"));
}

TEST_F(Reports, NamesAndLabelsAreEscaped) {
    server.command({"SET", "lock:a\x1b[2J\n\"\xff\0"s, "redlock1 id:1 5 1@\x1b]0;x\a -"});
    EXPECT_TRUE(ends(redlock({"list"}), 0, R"(a\x1b[2J\x0a"\xff\x00  mutex  1@\x1b]0;x\x07)"));
    EXPECT_TRUE(ends(shell("$R list --json | jq -r '.[0].name_hex'"), 0, "611b5b324a0a22ff00\n"));
    EXPECT_TRUE(ends(redlock({"release", "--force", "\x1b"}), 1, R"(\x1b is not held)"));
}

TEST_F(Reports, NotesAndWeightsAreShown) {
    const std::string holding = "$R run --permits 5 --weight ' 3' --note 'batch 7' job -- $R ";
    EXPECT_TRUE(ends(shell(holding + "list"), 0, "WAITERS  NOTES\n"));
    EXPECT_TRUE(ends(shell(holding + "list"), 0, "  weight 3, \"batch 7\"\n"));
    EXPECT_TRUE(ends(shell(holding + "show job"), 0, "  weight 3, \"batch 7\"\n"));
    EXPECT_TRUE(ends(shell(holding + "show --json job"), 0, R"("note":"batch 7","weight":3})"));
    EXPECT_TRUE(ends(shell("$R run --note= job -- $R list"), 0, "WAITERS\n"));
}

TEST_F(Reports, NotesAreEscaped) {
    LockOptions noted;
    noted.note = "\x1b[2J\n\"\xff\0"s;
    const Lease lease = client.mutex("job", noted).acquire();
    for (const char* script : {"$R list", "$R show job", "$R watch job | head -n 1"}) {
        EXPECT_TRUE(ends(shell(script), 0, R"("\x1b[2J\x0a\"\xff\x00")"));
    }
    EXPECT_TRUE(ends(shell("$R show --json job | jq -ac '.holders[0] | [.note, .note_hex]'"), 0,
                     R"(["\u001b[2J\n\"\ufffd\u0000","1b5b324a0a22ff00"])"));
}

TEST_F(Reports, AServersMessageIsEscaped) {
    Proxy proxy{server.port()};
    // Redis repeats the name of a command that it does not know.
    proxy.filter(Flow::requests, [](std::string& chunk) {
        if (contains(chunk, "SCAN")) chunk.replace(chunk.find("SCAN"), 4, "\x1b[2J");
        return true;
    });
    EXPECT_TRUE(ends(redlock({"list", "--url", proxy.url()}), 69, R"(\x1b[2J)"));
}

TEST_F(Reports, ThePrefixComesFromTheFlagOrTheEnvironment) {
    server.command({"SET", "app:a", "x"});
    server.command({"SET", "--odd", "x"});
    EXPECT_TRUE(ends(redlock({"--prefix", "app:", "show", "a"}), 0, "another library"));
    EXPECT_TRUE(ends(shell("REDLOCK_PREFIX=app: $R show a"), 0, "foreign"));
    EXPECT_TRUE(ends(shell("REDLOCK_PREFIX=app: $R show --prefix '' -- --odd"), 0, "foreign"));
}

TEST_F(Reports, AForcedReleaseFreesTheLock) {
    const Lease lease = client.mutex("job").acquire();
    EXPECT_TRUE(ends(redlock({"release", "--force", "job"}), 0, "released job"));
    EXPECT_TRUE(server.lock_keys().empty());
    EXPECT_TRUE(ends(redlock({"release", "--force", "job"}), 1, "not held"));
}

TEST_F(Reports, AReleaseFromOneHolderSparesAnyOther) {
    const Lease lease = client.mutex("job").acquire();
    const std::string label = client.inspect("job").holders.at(0).label;
    EXPECT_TRUE(ends(redlock({"release", "--force", "--holder", "1@gone", "job"}), 1,
                     "job is not held by 1@gone; it is held by " + label));
    ASSERT_FALSE(server.lock_keys().empty());

    const Command release{"release", "--force", "--holder", " " + label + " ", "job"};
    EXPECT_TRUE(ends(redlock(release), 0, "released job from " + label + ","));
    EXPECT_TRUE(server.lock_keys().empty());
    EXPECT_TRUE(ends(redlock(release), 1, "it is free"));
}

TEST_F(Reports, AProcessHasOneLabelAndAForkedChildAnother) {
    const std::string label = process_label();
    const Lease first = client.semaphore("job", 2).acquire();
    const Lease second = deployment.client().semaphore("job", 2).acquire();
    const LockInfo lock = client.inspect("job");
    EXPECT_EQ(lock.holders.at(0).label, label);
    EXPECT_EQ(lock.holders.at(1).label, label);
    // Release 1.1 forces only a label of this form.
    EXPECT_EQ(label.rfind(std::to_string(getpid()) + "@", 0), 0U);
    EXPECT_FALSE(mentions(label, " "));

    // In a new PID namespace, a child can have its parent's pid.
    const auto tag_of = [](const std::string& text) { return text.substr(text.rfind('/')); };
    const pid_t child = fork();
    if (child == 0) _exit(tag_of(process_label()) == tag_of(label) ? 1 : 0);
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
}

TEST_F(Reports, AHolderWithoutATagIsClearedByItsOwnLabelAlone) {
    server.command({"SET", "lock:old", "redlock1 ab:1 5 1@Web-1 -"});
    server.command({"SET", "lock:new", "redlock1 cd:1 5 1@Web-1/9c41e07b -"});
    const std::string release = "$R release --force --holder 1@Web-1";
    EXPECT_TRUE(ends(shell(release + " new"), 1, "it is held by 1@Web-1/9c41e07b"));
    EXPECT_TRUE(ends(shell(release + "/9c41e07b old"), 1, "released nothing"));
    EXPECT_TRUE(ends(shell(release + " old && " + release + "/9c41e07b new"), 0, "released new"));
}

TEST_F(Reports, DoctorFailsOnErrorsAlone) {
    EXPECT_TRUE(ends(redlock({"doctor", "--grace", "0s"}), 0, "mend: "));
    EXPECT_TRUE(ends(shell("$R doctor --json | jq -r '.[0] | .check + .severity'"), 0, "reachok"));
    const Port closed;
    EXPECT_TRUE(ends(redlock({"doctor", "--url", closed.address()}), 1, "error   reach"));
}

}  // namespace
}  // namespace redlock::test
