#include "fixture.hpp"

namespace redlock::detail {
namespace {

class TicketTest : public EngineTest {
protected:
    using EngineTest::EngineTest;

    Call& ask_for(std::initializer_list<const char*> names, Duration wait) {
        LockSpec part = mutex_spec({});
        part.part = true;
        return ask(part, wait, names);
    }
    Call& ask_for_two(Duration wait = Duration::max()) { return ask_for({"a", "b"}, wait); }
};

TEST_F(TicketTest, AsksForAllItsNamesAtOnceAndHasTheHighestToken) {
    const Call& call = ask_for_two();
    EXPECT_EQ(unanswered(), "acquire acquire");
    answer("acquire", number(10));
    answer("acquire", number(20));
    EXPECT_EQ(call.outcome, "20");
    EXPECT_EQ(unanswered(), "") << "one counter gave both tokens";
}

TEST_F(TicketTest, ALongWaitIsReportedWhileItLastsUnlessItIsForAnElection) {
    LockSpec term = mutex_spec({});
    term.election = true;
    Call& call = ask();
    ask(term, Duration::max(), {"b"});
    run(10s);
    run(10s);
    call.cancel({Errc::cancelled, {}});
    run(20s);
    std::string reported;
    for (const Event& event : events) {
        if (event.type != EventType::still_waiting) continue;
        reported += event.name + std::to_string(event.elapsed / 1s);
        EXPECT_NE(event.id, 0U);
    }
    EXPECT_EQ(reported, "a10a20");
}

TEST_F(TicketTest, HoldsNoLaterNameWhileItWaitsForAnEarlierOne) {
    const Call& call = ask_for_two();
    run();
    const Sent later = sent.at(1);
    EXPECT_EQ(later.order(), "queue") << "it overtakes nobody";
    sent.pop_back();
    answer("acquire", busy + number(10));  // Both replies at once.
    EXPECT_EQ(answer("release", yes).owner(), later.owner());
    EXPECT_NE(answer("acquire", number(20)).waiter(), "");
    while (unanswered() != "acquire") answer("release", no);
    answer("acquire", number(30));
    EXPECT_EQ(call.outcome, "30");
}

TEST_F(TicketTest, SparesTheNamesBehindOneThatWasBusyUntilItIsGranted) {
    const auto names = {"a", "b", "c", "d"};
    const Call& first = ask_for(names, 0s);
    for (const auto& reply : {number(10), std::string{busy}, number(11), number(12)})
        answer("acquire", reply);
    while (!unanswered().empty()) answer("release", yes);
    EXPECT_EQ(first.outcome, "busy");

    Call& second = ask_for(names, 1s);
    EXPECT_EQ(unanswered(), "acquire acquire");
    Call& third = ask_for(names, 1s);
    EXPECT_EQ(unanswered(), "acquire acquire acquire acquire") << "two for each caller";
    answer("acquire", number(20));
    answer("acquire", number(21));
    third.cancel({Errc::cancelled, {}});
    second.cancel({Errc::cancelled, {}});
    while (!unanswered().empty()) answer(unanswered().substr(0, 7), no);
    ask_for(names, 1s);
    EXPECT_EQ(unanswered(), "acquire acquire acquire acquire");
}

TEST_F(TicketTest, TakesTheRestAtOnceWhenTheBusyNameHasComeFree) {
    const auto names = {"a", "b", "c"};
    ask_for(names, 0s);
    for (const auto& reply : {std::string{busy}, number(10), number(11)}) answer("acquire", reply);
    while (!unanswered().empty()) answer("release", yes);

    const Call& second = ask_for(names, 0s);
    EXPECT_EQ(unanswered(), "acquire");
    answer("acquire", number(20));
    EXPECT_EQ(unanswered(), "acquire acquire");
    answer("acquire", number(21));
    answer("acquire", number(22));
    EXPECT_EQ(second.outcome, "22");
}

/// Each slot of a Cluster has its own counter.
class ClusterTicketTest : public TicketTest {
protected:
    ClusterTicketTest() : TicketTest{"redis+cluster://a"} {}
};

TEST_F(ClusterTicketTest, TheFirstNameSettlesATry) {
    ask_for_two(0s);
    EXPECT_EQ(unanswered(), "acquire");
}

TEST_F(ClusterTicketTest, StoresTheHighestTokenUnderEachName) {
    const Call& call = ask_for_two();
    answer("acquire", number(20));
    answer("acquire", number(10));
    EXPECT_EQ(answer("fence", number(20)).argument(2), "20");
    EXPECT_EQ(call.outcome, "waiting");
    answer("fence", number(20));
    EXPECT_EQ(call.outcome, "20");
}

TEST_F(ClusterTicketTest, StartsOverIfANameIsLostWhileItStores) {
    const Call& call = ask_for_two();
    answer("acquire", number(10));
    answer("acquire", number(20));
    answer("fence", no);
    answer("fence", number(20));
    EXPECT_EQ(unanswered(), "release release acquire acquire");
    EXPECT_EQ(call.outcome, "waiting");
}

TEST_F(TicketTest, ReleasesItsEarlierNamesWhenALaterOneIsBusy) {
    const Call& call = ask_for_two(0s);
    const Sent first = answer("acquire", number(10));
    answer("acquire", busy);
    EXPECT_EQ(call.outcome, "busy");
    EXPECT_EQ(answer("release", yes).owner(), first.owner());
}

TEST_F(TicketTest, EndsAtItsDeadlineIfRefusedButOtherwiseAwaitsTheAnswer) {
    const Call& unanswered_call = ask(mutex_spec({}), 100ms);
    run(1s);
    EXPECT_EQ(unanswered_call.outcome, "waiting");
    answer("acquire", busy);
    EXPECT_EQ(unanswered_call.outcome, "busy");
    answer("release", no);

    const Call& refused = ask(mutex_spec({}), 100ms);
    refuse();
    run(99ms);
    EXPECT_EQ(refused.outcome, "waiting");
    run(1ms);
    EXPECT_EQ(refused.outcome, "busy");
}

TEST_F(TicketTest, RidesOutAnOutageForItsTimeoutButNoFatalError) {
    const Call& patient = ask();
    const Time start = runtime.now();
    for (; patient.outcome == "waiting" && runtime.now() < start + 1min; run(200ms)) {
        answer("acquire", "-LOADING\r\n");
    }
    EXPECT_EQ(patient.outcome, "failed");
    EXPECT_GT(runtime.now(), start + 10s);
    EXPECT_LT(runtime.now(), start + 11s);
    answer("release", no);

    const Call& denied = ask();
    answer("acquire", "-NOPERM\r\n");
    EXPECT_EQ(denied.outcome, "failed");
}

TEST_F(ClusterTicketTest, FailsOnceTheEngineIsClosed) {
    const Call& storing = ask_for_two();
    answer("acquire", number(10));
    answer("acquire", number(20));
    engine.close();
    EXPECT_EQ(storing.outcome + " " + ask().outcome, "failed failed");
    answer("fence", number(20));
    answer("fence", number(20));
    EXPECT_EQ(unanswered(), "release release");
}

}  // namespace
}  // namespace redlock::detail
