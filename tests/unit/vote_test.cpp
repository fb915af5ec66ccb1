#include <algorithm>

#include <gtest/gtest.h>

#include "deployment/vote.hpp"
#include "text/ascii.hpp"
#include "unit/inputs.hpp"

namespace redlock::detail::inputs {
namespace {

using Say = Vote::Say;
using Result = Verdict::Result;
using Patience = Verdict::Wait;

/// A letter a server: `Y` yes, `y` yes but young, `b` yes but born in the round, `N` no, `F`
/// failed, `A` refused the login, `.` pending.
Votes votes(std::string_view letters) {
    Votes result;
    for (const char letter : letters) {
        Vote& vote = result.emplace_back();
        if (letter == 'Y' || letter == 'y' || letter == 'b') vote.say = Say::yes;
        if (letter == 'N') vote.say = Say::no;
        if (letter == 'F') vote = failed({Errc::unavailable, "down"});
        if (letter == 'A') vote = failed({Errc::auth, "refused"});
        vote.young = letter == 'y' || letter == 'b';
        vote.started_in_round = letter == 'b';
    }
    return result;
}

void expect_verdict(Verdict (*judge)(const Votes&), std::initializer_list<const char*> rounds,
                    Result result, Patience wait) {
    for (const char* round : rounds) {
        EXPECT_EQ(judge(votes(round)).result, result) << round;
        EXPECT_EQ(judge(votes(round)).wait, wait) << round;
    }
}

TEST(Vote, AGrantNeedsAMajorityOfOldServersOrAllOfTheYoung) {
    expect_verdict(judge_grant, {"Y", "YYN", "YYy", "YYYFF", "yyy"}, Result::yes,
                   Patience::no_longer);
    expect_verdict(judge_grant, {"YY."}, Result::yes, Patience::briefly);
    expect_verdict(judge_grant, {"N", "NN.", "YYNN", "YNF", "yyN"}, Result::no,
                   Patience::no_longer);
    expect_verdict(judge_grant, {"YN."}, Result::no, Patience::patiently);
    expect_verdict(judge_grant, {"F", "YFF", "NFF", "Yyy", "yyF"}, Result::unknown,
                   Patience::no_longer);
    expect_verdict(judge_grant, {"Y..", "yy.", "YF."}, Result::unknown, Patience::fully);
}

TEST(Vote, ARenewalCountsYoungServersThatAreOlderThanItself) {
    expect_verdict(judge_confirmation, {"YY.", "Yy.", "yyN"}, Result::yes, Patience::no_longer);
    expect_verdict(judge_confirmation, {"NN."}, Result::no, Patience::no_longer);
    expect_verdict(judge_confirmation, {"YbF", "YNF"}, Result::unknown, Patience::no_longer);
    expect_verdict(judge_confirmation, {"Yb.", "YN."}, Result::unknown, Patience::fully);
}

TEST(Vote, AReleaseWaitsForEveryServerThatWorks) {
    expect_verdict(judge_release, {"YY."}, Result::yes, Patience::patiently);
    expect_verdict(judge_release, {"YNN"}, Result::no, Patience::no_longer);
    expect_verdict(judge_release, {"YNF"}, Result::unknown, Patience::no_longer);
}

TEST(Vote, TheSecondRoundIsSkippedOnlyIfEveryGrantCounts) {
    for (const char* round : {"Y", "YYY", "yyy"}) EXPECT_TRUE(is_unanimous(votes(round))) << round;
    for (const char* round : {"YY.", "YYN", "YYy"}) {
        EXPECT_FALSE(is_unanimous(votes(round))) << round;
    }
}

TEST(Vote, ARefusedLoginEndsTheWaitOnlyIfNoMajorityIsLeft) {
    EXPECT_EQ(explain(votes("YAF")).code, Errc::unavailable);
    EXPECT_EQ(explain(votes("YAA")).code, Errc::auth);
    EXPECT_PRED2(contains, explain(votes("YFF")).message,
                 "1 of 3 servers agreed, and 2 are needed");
    EXPECT_PRED2(contains, explain(votes("Yyy")).message, "restart_guard");
}

TEST(Vote, AConflictIsExplainedByTheHoldersRuleAlone) {
    const Failure why = explain(Votes(3, failed({Errc::conflict, "permits=5"})));
    EXPECT_EQ(why.code, Errc::conflict);
    EXPECT_EQ(why.message, "permits=5");
}

TEST(Vote, IsReadFromAScriptsReply) {
    const Vote again = read_vote({array({number(2), number(7), number(9)})});
    EXPECT_TRUE(again.say == Say::yes && again.repeated && again.token == 7 && again.counter == 9);
    const Vote busy = read_vote({array({number(0), number(40), number(3)})});
    EXPECT_TRUE(busy.say == Say::no && busy.changes_in == 40ms && busy.seat == 3);
    EXPECT_FALSE(read_vote({array({number(0), number(-1), number(-1)})}).changes_in);
    EXPECT_EQ(read_vote({array({number(-1), text("permits=2")})}).failure.code, Errc::conflict);

    for (const Reply& nonsense :
         {Reply{}, text("OK"), number(-1), number(token_bound), array({}), array({number(1)}),
          array({number(3), number(1), number(1)}), array({number(1), number(9), number(7)})}) {
        EXPECT_EQ(read_vote({nonsense}).failure.code, Errc::protocol) << wire_of(nonsense);
    }
}

TEST(Vote, TokensRiseWhicheverMajorityGrantsAndWhateverItsClocksSay) {
    Dice dice;
    for (std::size_t servers = 1; servers <= 7; ++servers) {
        std::vector<std::uint64_t> counters(servers);
        std::uint64_t last = 0;
        for (int grant = 0; grant < 1000; ++grant) {
            const std::size_t absent = dice.below(servers - majority_of(servers) + 1);
            const std::size_t first = dice.below(servers);
            Votes round(servers);
            for (std::size_t i = absent; i < servers; ++i) {
                const std::size_t server = (first + i) % servers;
                counters[server] += 1 + (dice.below(4) == 0 ? dice.below(1000) : 0);
                round[server].say = Say::yes;
                round[server].token = round[server].counter = counters[server];
            }
            const std::uint64_t token = choose_token(round);
            ASSERT_GT(token, std::exchange(last, token));
            if (is_unanimous(round)) {
                ASSERT_GE(stored_token(round), token);
                continue;
            }
            for (std::size_t i = 0; i < majority_of(servers); ++i) {
                std::uint64_t& counter = counters[(first + absent + i) % servers];
                counter = std::max(counter, token);
            }
        }
    }
}

TEST(Vote, TheSeatMostOfferedIsTakenIfItCanWin) {
    Votes round = votes("NNNNN");
    round[0].seat = 1;
    round[1].seat = 2;
    EXPECT_FALSE(offered_seat(round));
    round[2].seat = 2;
    EXPECT_TRUE(offered_seat(round) == 2);
}

TEST(Vote, AnOfferedSeatWaitsForTheAnswersThatCouldMakeItWin) {
    Votes round = votes("NNN..");
    EXPECT_EQ(judge_grant(round).wait, Verdict::Wait::no_longer);
    round[0].seat = 1;
    EXPECT_FALSE(offered_seat(round));
    EXPECT_EQ(judge_grant(round).wait, Verdict::Wait::patiently);
}

}  // namespace
}  // namespace redlock::detail::inputs
