// The parts of the lease engine on a fake clock and network, where the test is the server.

#include "lease/engine.hpp"

#include <deque>
#include <random>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

#include "client/url.hpp"
#include "deployment/cluster.hpp"
#include "locks/kinds.hpp"
#include "verification/fuzz/fake_runtime.hpp"
#include "verification/fuzz/wire.hpp"

namespace redlock::detail {
namespace {

using test::array;
using test::bulk;
using test::FakeRuntime;
using test::FakeStream;
using test::number;

// Policies

constexpr Time noon{12h};

TEST(Policy, OrderFor) {
    // Fair, names a place, has it, keeps its turn.
    const std::vector<std::tuple<bool, bool, bool, bool, Order>> table{
        {true, false, false, false, Order::fair},     {true, true, true, false, Order::fair},
        {false, false, false, true, Order::overtake}, {false, true, false, false, Order::queue},
        {false, true, true, true, Order::queue},      {false, true, true, false, Order::any},
    };
    for (const auto& [fair, names_place, has_place, keeps_turn, order] : table) {
        EXPECT_EQ(order_for(fair, names_place, has_place, keeps_turn), order)
            << fair << names_place << has_place << keeps_turn;
    }
}

TEST(Policy, PauseAfter) {
    struct Row {
        const char* name;
        Wait wait;
        void (*change)(Refusal&);
        Pause pause;
    };
    const std::vector<Row> table{
        {"first outage", Wait::queue, [](Refusal& r) { r.outage = true; }, {0s, 10ms}},
        {"long outage",
         Wait::retry,
         [](Refusal& r) { r.outage = true, r.setbacks = 9; },
         {0s, 200ms}},
        {"retry", Wait::retry, [](Refusal&) {}, {10ms}},
        {"retry with a place", Wait::retry, [](Refusal& r) { r.queues = true; }, {10ms, 0s, 1s}},
        {"retry after a split", Wait::retry, [](Refusal& r) { r.split = true; }, {10ms, 9ms}},
        {"backoff", Wait::backoff, [](Refusal&) {}, {0s, 40ms}},
        {"long backoff", Wait::backoff, [](Refusal& r) { r.refusals = 99; }, {0s, 500ms}},
        {"stale", Wait::queue, [](Refusal& r) { r.stale = true; }, {}},
        {"second split",
         Wait::queue,
         [](Refusal& r) { r.split = true, r.setbacks = 2; },
         {0s, 18ms}},
        {"refresh", Wait::queue, [](Refusal&) {}, {1s}},
        {"expiry", Wait::queue, [](Refusal& r) { r.changes_in = 70ms; }, {71ms}},
        {"deaf pool", Wait::queue, [](Refusal& r) { r.unheard = true; }, {0s, 8ms, 1s}},
        {"no channel",
         Wait::queue,
         [](Refusal& r) { r.hearing = false, r.refusals = 99; },
         {0s, 50ms, 1s}},
    };
    for (const Row& row : table) {
        Refusal last;
        last.round_trip = 2ms;
        last.refusals = 3;
        last.hearing = true;
        row.change(last);
        LockOptions options;
        options.wait = row.wait;
        const Pause pause = pause_after(last, options);
        EXPECT_EQ(std::tie(pause.fixed, pause.jittered, pause.limit),
                  std::tie(row.pause.fixed, row.pause.jittered, row.pause.limit))
            << row.name;
    }
}

TEST(Policy, GivesUp) {
    EXPECT_FALSE(gives_up(std::nullopt, noon, noon + 1h));
    EXPECT_FALSE(gives_up(Failure{Errc::unavailable}, noon, noon - 1ns));
    EXPECT_TRUE(gives_up(Failure{Errc::unavailable}, noon, noon));
    EXPECT_TRUE(gives_up(Failure{Errc::auth}, never, noon));
}

TEST(Policy, AcceptsHandOver) {
    // The lease, and how long after asking a grant of it is still taken.
    const std::vector<std::pair<Duration, Duration>> table{
        {80ms, 10ms}, {2400ms, 300ms}, {8s, 500ms}, {1h, 500ms}};
    for (const auto& [lease, latest] : table) {
        EXPECT_TRUE(accepts_hand_over(latest, lease));
        EXPECT_FALSE(accepts_hand_over(latest + 1ns, lease));
    }
}

TEST(Policy, GapAfter) {
    const std::vector<std::tuple<Duration, Duration, int>> gaps_in_100{
        {100us, 0s, 1}, {100us, 1ms, 4}, {100us, 30ms, 100}, {2ms, 1ms, 1}, {2ms, 30ms, 14}};
    for (const auto& [round_trip, held_for, expected] : gaps_in_100) {
        int gaps = 0;
        for (std::uint64_t chance = 0; chance < 100; ++chance) {
            gaps += held_for >= gap_after(round_trip, chance) ? 1 : 0;
        }
        EXPECT_EQ(gaps, expected);
    }
}

TEST(Policy, TurnLengthAndRestAfter) {
    const std::vector<std::tuple<Duration, Duration, Duration>> table{
        {50us, 5ms, 312'500ns}, {4ms, 16ms, 1ms}, {1s, 100ms, 5ms}};
    for (const auto& [round_trip, turn, rest] : table) {
        EXPECT_EQ(turn_length(round_trip), turn);
        EXPECT_EQ(rest_after(turn), rest);
    }
}

TEST(Policy, KeepUntil) {
    const std::vector<std::pair<IdleHold, Time>> table{
        {{noon + 30s, 30s, false, noon + 5ms, {}}, Time{}},
        {{noon + 30s, 30s, true, noon + 5ms, {}}, noon + 5ms},
        {{noon + 14s, 30s, true, noon + 5ms, {}}, noon - 1s},
        {{noon + 30s, 30s, false, noon, noon + 10s}, noon + 10s},
        {{noon + 30s, 30s, true, noon, noon + 1min}, noon + 15s},
    };
    for (const auto& [hold, until] : table) EXPECT_EQ(keep_until(hold), until);
}

// Timers

TEST(Timers, GoOffInTheOrderOfASortedModel) {
    struct Alarm {
        Alarm(Runtime& runtime, std::vector<const Alarm*>& log)
            : rung{log}, timer{Timer::calling<&Alarm::ring>(runtime, this)} {}
        void ring() { rung.push_back(this); }

        std::vector<const Alarm*>& rung;
        Timer timer;
        std::pair<Time, int> due{never, 0};  // With the step that set it, which breaks ties.
    };
    FakeRuntime runtime;
    std::vector<const Alarm*> rung;
    std::deque<Alarm> alarms;
    while (alarms.size() < 50) alarms.emplace_back(runtime, rung);
    std::map<std::pair<Time, int>, Alarm*> model;
    std::mt19937 random{1};
    // Alarms fall on whole seconds, and the clock is read only between them.
    Time second = runtime.now() - 500ms;
    for (int step = 0; step < 20'000; ++step) {
        Alarm& alarm = alarms[random() % alarms.size()];
        const auto expect_at = [&](Time when) {
            model.erase(alarm.due);
            alarm.due = {when, step};
            if (when != never) model[alarm.due] = &alarm;
        };
        const Time when = second + 1s * static_cast<int>(1 + random() % 20);
        const auto choice = random() % 16;
        if (choice < 8) {
            alarm.timer.set(when);
            expect_at(when);
        } else if (choice < 12) {
            alarm.timer.set_by(when);
            if (when < alarm.due.first) expect_at(when);
        } else if (choice < 15) {
            choice == 12 ? alarm.timer.set(never) : alarm.timer.cancel();
            expect_at(never);
        } else {
            runtime.pass(1s);
            second += 1s;
            std::vector<const Alarm*> due;
            for (; !model.empty() && model.begin()->first.first <= second;
                 model.erase(model.begin())) {
                due.push_back(model.begin()->second);
                model.begin()->second->due.first = never;
            }
            ASSERT_EQ(std::exchange(rung, {}), due) << step;
        }
        ASSERT_EQ(runtime.next_due(), model.empty() ? never : model.begin()->first.first) << step;
    }
}

// The engine

const std::string busy = array({number(0), number(-1), number(-1), number(0)});
const std::string yes = number(1);
const std::string no = number(0);

std::string tokens(std::int64_t first, std::int64_t last) {
    return array({number(1), number(first), number(last), number(0)});
}

/// A script call, as the server sees it. Each operation's .lua file names the arguments.
struct Sent {
    std::string operation;
    std::size_t keys;
    std::vector<std::string> arguments;
    std::shared_ptr<FakeStream> stream;
    std::string replies_behind{};  // To the checks that came after it.

    std::string argument(std::size_t index) const {
        return index < arguments.size() ? arguments[index] : "";
    }
    std::string owner() const { return argument(0); }
    std::string order() const { return argument(3); }
    std::string waiter() const { return argument(4); }
    std::string offer() const { return argument(5); }
};

std::string operation_of(const std::string& source_or_digest) {
    const auto is = [&](const Script& script) {
        return source_or_digest == script.source || source_or_digest == script.sha1;
    };
    for (const Kind* kind : {mutex_spec({}).kind, reader_spec({}).kind}) {
        if (is(kind->scripts.acquire)) return "acquire";
        if (is(kind->scripts.renew)) return "renew";
        if (is(kind->scripts.fence)) return "fence";
        if (is(kind->scripts.reclaim)) return "reclaim";
        if (is(kind->scripts.release)) return "release";
        if (is(kind->scripts.places)) return "places";
        if (is(kind->scripts.succeed)) return "succeed";
    }
    return source_or_digest;
}

class Call final : public Ticket {
public:
    using Ticket::Ticket;

    /// "waiting", "busy", "failed", or the token.
    std::string outcome = "waiting";
    LeasePtr lease;

private:
    void finish(LeasePtr granted, std::optional<Failure> failure) override {
        EXPECT_EQ(outcome, "waiting");
        outcome = granted ? std::to_string(granted->token) : failure ? "failed" : "busy";
        lease = std::move(granted);
    }
};

/// An engine whose script calls stay unanswered until the test answers them, oldest first.
class EngineTest : public testing::Test {
protected:
    explicit EngineTest(const char* url = "redis://a")
        : deployment{runtime, options_, {parse_url(url, {})}, false} {
        options_.command_timeout = 1h;
        run();
    }
    ~EngineTest() override {
        engine.close();
        for (Call& call : calls_) {
            if (call.lease) engine.release(*call.lease, nullptr);
        }
        pool->close();
        runtime.settle();
        runtime.drop_tasks();
    }

    /// The call starts, but the engine settles only at the next `run`.
    Call& ask(const LockSpec& spec = mutex_spec({}), Duration wait = Duration::max(),
              std::initializer_list<const char*> names = {"a"}) {
        Specs& specs = specs_.emplace_back();
        for (const char* name : names) specs.push_back(named(spec, "", name));
        calls_.emplace_back(engine, specs, wait).start();
        return calls_.back();
    }
    Call& hold(const LockSpec& spec = mutex_spec({}), const std::string& grant = number(10)) {
        Call& call = ask(spec);
        answer("acquire", grant);
        return call;
    }
    void release(Call& call) {
        engine.release(*std::exchange(call.lease, nullptr), nullptr);
        run();
    }
    bool held(const Call& call) const { return call.lease && call.lease->held(runtime.now()); }

    /// Lets time pass, and answers all but scripts.
    void run(Duration duration = 1us) {
        runtime.pass(duration);
        while (read_commands()) runtime.pass(1us);
    }
    /// The operations that have no answer yet.
    std::string unanswered() {
        run();
        std::string text;
        for (const Sent& each : sent) text += (text.empty() ? "" : " ") + each.operation;
        return text;
    }
    Sent answer(const std::string& operation, const std::string& reply) {
        run();
        if (sent.empty() || sent.front().operation != operation) {
            throw std::runtime_error{"expected " + operation + ", but got: " + unanswered()};
        }
        Sent oldest = std::move(sent.front());
        sent.pop_front();
        oldest.stream->deliver(reply + oldest.replies_behind);
        run();
        return oldest;
    }
    /// Refuses attempts until they pause, and returns the last. A new subscription causes one.
    Sent refuse() {
        Sent last = answer("acquire", busy);
        while (!sent.empty() && sent.front().operation == "acquire") last = answer("acquire", busy);
        return last;
    }
    void cut() {
        run();
        const auto stream = sent.at(0).stream;
        sent.clear();
        stream->cut();
        run(20ms);
    }
    void publish(const std::string& message) {
        subscriber_->deliver(array({bulk("message"), bulk("~redlock~wake:me"), bulk(message)}));
        run();
    }
    void hand_over(const Sent& attempt, const std::string& token = "77") {
        publish("=" + attempt.offer() + " " + token + " " + attempt.waiter());
    }

    static LockSpec leased(Millis lease, bool auto_renew = true) {
        return mutex_spec({lease, auto_renew});
    }

private:
    bool read_commands() {
        bool any = false;
        for (const auto& stream : runtime.open_streams()) {
            while (const auto command = stream->commands.next()) {
                any = true;
                stream->deliver(read_command(*command, stream));
            }
        }
        return any;
    }

    std::string read_command(const Reply& command, const std::shared_ptr<FakeStream>& stream) {
        const std::string& name = command[0].text;
        if (name == "HELLO") {
            return array({bulk("mode"), bulk(deployment.is_cluster() ? "cluster" : "standalone")});
        }
        if (name == "INFO") return bulk("# Server\r\n");
        if (name == "CLUSTER") return test::slot_map(0, 16'383, master);
        if (contains(name, "SUBSCRIBE")) {
            const bool joins = name == "SUBSCRIBE";
            subscriber_ = stream;
            joins ? void(channels.insert(command[1].text)) : void(channels.erase(command[1].text));
            return array({bulk(joins ? "subscribe" : "unsubscribe"), bulk(command[1].text), yes});
        }
        if (contains(command[3].text, "}life")) {
            ++checks;
            if (sent.empty() || sent.back().stream != stream) return life;
            sent.back().replies_behind += life;
            return {};
        }
        Sent call{operation_of(command[1].text), std::stoul(command[2].text), {}, stream};
        for (std::size_t i = 3 + call.keys; i < command.items.size(); ++i) {
            call.arguments.push_back(command[i].text);
        }
        sent.push_back(std::move(call));
        return {};
    }

    ClientOptions options_;

protected:
    FakeRuntime runtime;
    Deployment deployment;
    std::vector<Event> events;
    Engine engine{
        deployment,
        {"me", "1@host"},
        std::make_shared<Notifier>([this](const Event& event) { events.push_back(event); },
                                   [](const JobPtr& job) { job->run(); })};
    const std::shared_ptr<Pool> pool = std::make_shared<Pool>(PoolOptions{2, 3s, 8s});
    std::deque<Sent> sent;
    std::set<std::string> channels;
    std::string master = "a";
    std::string life = test::life_report("first");
    int checks = 0;

private:
    std::shared_ptr<FakeStream> subscriber_;
    std::deque<Specs> specs_;
    std::deque<Call> calls_;
};

using LocalQueueTest = EngineTest;

TEST_F(LocalQueueTest, LendsOneGrantToItsCallersInTurnAndThenReleasesIt) {
    Call& first = ask();
    Call& second = ask();
    answer("acquire", tokens(10, 20));
    EXPECT_EQ(first.outcome + " " + second.outcome, "10 waiting");
    release(first);
    EXPECT_EQ(second.outcome, "11");
    EXPECT_EQ(unanswered(), "");
    release(second);
    EXPECT_EQ(unanswered(), "release");
}

TEST_F(LocalQueueTest, ARenewalIsReportedInTheGroupOfThePresentHolder) {
    const auto in_group = [](const char* group) {
        LockOptions options{3s};
        options.group = group;
        return mutex_spec(options);
    };
    Call& first = ask(in_group("first"));
    const Call& second = ask(in_group("second"));
    answer("acquire", tokens(10, 20));
    release(first);
    ASSERT_EQ(second.outcome, "11");
    run(1s);
    answer("renew", yes);
    EXPECT_EQ(events.back().type, EventType::renewed);
    EXPECT_EQ(events.back().group, "second");
}

TEST_F(LocalQueueTest, AfterItsTurnAsksOnlyOnceTheReleaseIsAnsweredAndItHasRested) {
    Call& first = ask();
    ask();
    answer("acquire", tokens(10, 20));
    run(16ms);
    release(first);
    run(100ms);
    EXPECT_EQ(unanswered(), "release");
    answer("release", yes);
    EXPECT_EQ(unanswered(), "");
    run(2ms);
    EXPECT_EQ(unanswered(), "acquire");
}

TEST_F(LocalQueueTest, ReleasesAHoldThatHasNoTokenLeft) {
    Call& first = hold();
    const Call& second = ask();
    release(first);
    EXPECT_EQ(unanswered(), "release");
    EXPECT_EQ(second.outcome, "waiting");
}

TEST_F(LocalQueueTest, AsksAtOnceWhenTheHoldIsLost) {
    const Call& first = hold();
    ask();
    EXPECT_EQ(unanswered(), "");
    engine.lose(*first.lease, "the test says so");
    EXPECT_EQ(unanswered(), "acquire");
}

TEST_F(LocalQueueTest, TakesAPlaceBehindALongLocalHoldAndEndsThatHoldIfItWins) {
    const Call& first = hold();
    const Call& second = ask();
    run(249ms);
    EXPECT_EQ(unanswered(), "");
    run(2ms);
    EXPECT_NE(answer("acquire", number(30)).waiter(), "");
    EXPECT_FALSE(held(first));
    EXPECT_EQ(second.outcome, "30");
}

TEST_F(LocalQueueTest, IsNotSharedWithOtherOptionsOrWithATry) {
    ask();
    ask(leased(5s));
    ask(mutex_spec({}), 0s);
    EXPECT_EQ(unanswered(), "acquire acquire acquire");
}

TEST_F(LocalQueueTest, AsksForManyPermitsUntilRefusedAndThenForOne) {
    for (int i = 0; i < 1000; ++i) ask(permit_spec({}, 5));
    run();
    const auto has_place = [](const Sent& attempt) { return !attempt.waiter().empty(); };
    EXPECT_EQ(sent.size(), 64U);
    EXPECT_EQ(std::count_if(sent.begin(), sent.end(), has_place), 1);
    refuse();
    run(10s);
    EXPECT_EQ(unanswered(), "acquire");
    answer("acquire", number(10));
    EXPECT_EQ(unanswered(), "acquire acquire");
}

TEST_F(LocalQueueTest, ReadersFollowThePlaceThatTheySharedButLaterOnesDoNot) {
    for (int i = 0; i < 3; ++i) ask(reader_spec({}));
    publish(refuse().waiter());
    answer("acquire", number(10));
    ask(reader_spec({}));
    EXPECT_EQ(answer("acquire", number(11)).order(), "follow");
    EXPECT_EQ(answer("acquire", number(12)).order(), "follow");
    EXPECT_EQ(answer("acquire", busy).order(), "queue");
}

using AcquisitionTest = EngineTest;

TEST_F(AcquisitionTest, PausesAfterARefusalUntilItsRefreshOrAWakeUp) {
    const Call& call = ask();
    const Sent first = refuse();
    run(990ms);
    EXPECT_EQ(unanswered(), "");
    run(20ms);
    EXPECT_EQ(refuse().waiter(), first.waiter());
    publish(first.waiter());
    answer("acquire", number(10));
    EXPECT_EQ(call.outcome, "10");
}

TEST_F(AcquisitionTest, AWakeUpDuringAnAttemptMakesAnotherFollow) {
    ask();
    const Sent first = refuse();
    run(1s);
    publish(first.waiter());
    EXPECT_EQ(unanswered(), "acquire");
    answer("acquire", busy);
    EXPECT_EQ(unanswered(), "acquire");
}

TEST_F(AcquisitionTest, AsksAgainAsTheSameOwnerAfterACut) {
    const Call& call = ask(mutex_spec({}), 0s);
    run();
    const std::string owner = sent.at(0).owner();
    cut();
    EXPECT_EQ(answer("acquire", array({number(2), number(10), number(10)})).owner(), owner);
    EXPECT_EQ(call.outcome, "10");
}

TEST_F(AcquisitionTest, GivesBackAGrantThatComesAfterItsLease) {
    const Call& call = ask(leased(1s), 0s);
    run();
    run(1s);
    const Sent attempt = answer("acquire", number(10));
    EXPECT_EQ(answer("release", yes).owner(), attempt.owner());
    EXPECT_EQ(call.outcome, "failed");
}

TEST_F(AcquisitionTest, AHandOverCountsFromTheRequestThatItNames) {
    const Call& call = ask();
    const Sent attempt = refuse();
    const Time asked_by = runtime.now();
    run(400ms);
    hand_over(attempt);
    ASSERT_EQ(call.outcome, "77");
    EXPECT_EQ(unanswered(), "");
    EXPECT_LE(call.lease->deadline(), valid_until(asked_by, 30s));
    EXPECT_GT(call.lease->deadline(), valid_until(asked_by, 30s - 1ms));
}

TEST_F(AcquisitionTest, AHandOverMayOvertakeTheRefusalOfItsRequest) {
    const Call& call = ask();
    refuse();
    run(1s);
    hand_over(sent.at(0));
    answer("acquire", busy);
    EXPECT_TRUE(held(call));
    EXPECT_EQ(unanswered(), "");
}

TEST_F(AcquisitionTest, AGrantForAnEarlierRequestOnlyWakesIt) {
    const Call& call = ask();
    const Sent earlier = refuse();
    run(1s);
    refuse();
    hand_over(earlier);
    EXPECT_EQ(call.outcome, "waiting");
    EXPECT_EQ(unanswered(), "acquire");
}

TEST_F(AcquisitionTest, AGrantThatComesTooLongAfterItsRequestOnlyWakesIt) {
    const Call& call = ask(leased(800ms));
    const Sent attempt = refuse();
    run(101ms);
    hand_over(attempt);
    EXPECT_EQ(call.outcome, "waiting");
    EXPECT_EQ(answer("acquire", number(78)).owner(), attempt.owner());
}

TEST_F(AcquisitionTest, IgnoresAGrantThatIsMalformedOrAnothers) {
    const Call& call = ask();
    Sent attempt = refuse();
    for (const char* token : {"0", "-1", "x", "9007199254740992"}) hand_over(attempt, token);
    attempt.arguments[4].replace(0, 2, "you");
    hand_over(attempt);
    publish("=");
    publish(".");
    EXPECT_EQ(call.outcome, "waiting");
    EXPECT_EQ(unanswered(), "");
}

TEST_F(AcquisitionTest, OffersOnlyForARenewingLeaseThatNeedsOneToken) {
    const auto offers = [&](const LockSpec& spec, int callers) {
        std::vector<Call*> waiting;
        while (callers-- > 0) waiting.push_back(&ask(spec));
        const bool offered = !refuse().offer().empty();
        for (Call* call : waiting) call->cancel({});
        answer("release", no);
        return offered;
    };
    LockSpec pooled = mutex_spec({});
    pooled.pool = pool;
    EXPECT_TRUE(offers(mutex_spec({}), 1));
    EXPECT_TRUE(offers(permit_spec({}, 2), 1));
    EXPECT_FALSE(offers(mutex_spec({}), 2));
    EXPECT_FALSE(offers(leased(5s, false), 1));
    EXPECT_FALSE(offers(pooled, 1));
}

TEST_F(AcquisitionTest, KeepsItsOwnerIdUntilItHasTakenItsOfferBack) {
    ask();
    const std::string owner = refuse().owner();
    Sent attempt;
    int refreshes = 0;
    do {
        run(1s);
        attempt = answer("acquire", busy);
        ASSERT_EQ(attempt.owner(), owner);
    } while (attempt.offer() != "0" && ++refreshes < 10);
    EXPECT_EQ(attempt.offer(), "0");
    attempt = answer("acquire", busy);
    EXPECT_NE(attempt.owner(), owner);
    EXPECT_NE(attempt.offer(), "");
}

TEST_F(AcquisitionTest, WhenAbandonedReleasesItsPlaceAndWhatItMayHaveBeenHanded) {
    Call& call = ask();
    const Sent attempt = refuse();
    call.cancel({});
    const Sent leaving = answer("release", yes);
    EXPECT_EQ(leaving.owner(), attempt.owner());
    EXPECT_EQ(leaving.waiter(), attempt.waiter());
    hand_over(attempt);
    run(1min);
    EXPECT_EQ(unanswered(), "");
}

TEST_F(AcquisitionTest, ARefusedTryAsksAgainAfterItsClientsUnwaitedRelease) {
    release(hold());  // The next release goes by its script's digest.
    answer("release", yes);
    Call& first = hold();
    engine.release_in_background(*std::exchange(first.lease, nullptr), nullptr);
    const Call& second = ask(mutex_spec({}), 0s);
    answer("release", "-NOSCRIPT\r\n");
    answer("acquire", busy);
    EXPECT_EQ(unanswered(), "release");
    answer("release", yes);
    answer("acquire", busy);
    EXPECT_EQ(second.outcome, "busy");
}

using HoldTest = EngineTest;

TEST_F(HoldTest, IsRenewedEachThirdOfItsLeaseCountingFromTheRequest) {
    const Call& call = hold(leased(3s));
    run(980ms);
    EXPECT_EQ(unanswered(), "");
    run(20ms);
    const Time sent_by = runtime.now();
    run(500ms);
    answer("renew", yes);
    EXPECT_LE(call.lease->deadline(), valid_until(sent_by, 3s));
    EXPECT_GT(call.lease->deadline(), valid_until(sent_by, 2980ms));
}

TEST_F(HoldTest, StopsWhenARenewalIsRefused) {
    const Call& call = hold(leased(3s));
    run(1s);
    answer("renew", no);
    EXPECT_FALSE(held(call));
    run(1min);
    EXPECT_EQ(unanswered(), "");
}

TEST_F(HoldTest, IsNotBroughtBackByARenewalThatComesAfterItsDeadline) {
    const Call& call = hold(leased(3s));
    run(3s);
    answer("renew", yes);
    EXPECT_FALSE(held(call));
}

TEST_F(HoldTest, RetriesAFailedRenewal) {
    const Call& call = hold(leased(3s));
    run(1s);
    answer("renew", "-LOADING\r\n");
    run(150ms);
    answer("renew", yes);
    run(2500ms);
    EXPECT_TRUE(held(call));
}

TEST_F(HoldTest, WithAFixedLeaseEndsWithoutACommand) {
    const Call& call = hold(leased(3s, false));
    run(2960ms);
    EXPECT_TRUE(held(call));
    run(10ms);
    EXPECT_FALSE(held(call));
    EXPECT_EQ(unanswered(), "");
}

TEST_F(HoldTest, ThatWasHandedOverHasItsWholeLeaseAndIsReleasedWithAGap) {
    Call& call = ask();
    hand_over(refuse());
    run(40ms);
    EXPECT_EQ(unanswered(), "");
    EXPECT_GT(call.lease->deadline(), runtime.now() + 29s);
    release(call);
    EXPECT_EQ(answer("release", yes).keys, 3U);
    release(hold());
    EXPECT_EQ(answer("release", yes).keys, 4U) << "the counter lets a release hand over";
}

class SuccessionTest : public EngineTest {
protected:
    Call& succeed(std::optional<Millis> takes_back = 1h) {
        return ask(*succeeding(mutex_spec({}), {"giver", {}, takes_back}));
    }
};

TEST_F(SuccessionTest, ABequestRenewsOnceAndReleasesNothing) {
    Call& call = hold();
    const LeasePtr lease = std::exchange(call.lease, nullptr);
    engine.bequeath(*lease);
    EXPECT_FALSE(lease->held(runtime.now()));
    EXPECT_EQ(engine.unconfirmed_releases(), 1U);
    answer("renew", yes);
    run(60s);
    EXPECT_EQ(unanswered(), "");
    EXPECT_EQ(engine.unconfirmed_releases(), 0U);
}

TEST_F(SuccessionTest, RidesOutACutAndEndsAtTheFirstRefusal) {
    const Call& call = succeed();
    cut();
    EXPECT_EQ(answer("succeed", busy).argument(3), "giver");
    EXPECT_EQ(call.outcome, "busy");
}

TEST_F(SuccessionTest, GivesTheHoldBackOnlyIfNoUserHadItAndThePredecessorTakesIt) {
    Call& cancelled = succeed();
    run();
    cancelled.cancel({});
    run();
    const std::string owner = sent.at(0).owner();
    const Sent back = sent.at(1);
    EXPECT_EQ(back.operation + ' ' + back.owner() + ' ' + back.argument(3),
              "succeed giver " + owner);
    EXPECT_EQ(back.argument(2), "3600000");
    while (!unanswered().empty()) answer("succeed", number(10));

    Call& used = succeed();
    answer("succeed", number(11));
    release(used);
    answer("release", yes);

    Call& reader = succeed(std::nullopt);
    run();
    reader.cancel({});
    EXPECT_EQ(unanswered(), "succeed release");
}

TEST_F(SuccessionTest, TakesNoRefusalForFinalWhileAnEarlierTryIsBeingUndone) {
    Call& first = succeed();
    run();
    first.cancel({});
    const Call& second = succeed();
    answer("succeed", number(10));
    answer("succeed", number(11));
    answer("succeed", busy);
    answer("succeed", busy);
    EXPECT_EQ(second.outcome, "waiting");
    run(50ms);
    answer("succeed", number(12));
    EXPECT_TRUE(held(second));
}

class OwnerRecordTest : public EngineTest {
protected:
    OwnerRecordTest() { record->rename(false, {}); }

    void put() { record->put(0, record->requests().acquire({false, Order::any, {}, {}}), nullptr); }
    void end() {
        record->release(true, runtime.now() + 2s,
                        [this](ReleaseStatus result) { status = result; });
    }
    std::string owner_after_renaming(const std::string& reply) {
        record->rename(false, {});
        put();
        return answer("acquire", reply).owner();
    }

    std::optional<ReleaseStatus> status;
    const std::shared_ptr<OwnerRecord> record =
        std::make_shared<OwnerRecord>(engine, named(mutex_spec({}), "", "a"));
};

TEST_F(OwnerRecordTest, IsRenamedOnlyWhileNoServerMayHaveItsId) {
    const std::string refused = owner_after_renaming(busy);
    record->note_offer(true);
    EXPECT_EQ(owner_after_renaming(busy), refused);
    record->note_offer(false);
    const std::string granted = owner_after_renaming(yes);
    EXPECT_NE(granted, refused);
    EXPECT_EQ(owner_after_renaming(yes), granted);
}

TEST_F(OwnerRecordTest, ThatWasRefusedSendsNoRelease) {
    owner_after_renaming(busy);
    end();
    EXPECT_EQ(unanswered(), "");
    EXPECT_EQ(status, ReleaseStatus::lost);
}

TEST_F(OwnerRecordTest, ReleasesAgainAfterAGrantThatWasUnderWay) {
    put();
    run();
    end();
    answer("acquire", yes);
    EXPECT_EQ(unanswered(), "release release");
    answer("release", yes);
    answer("release", no);
    EXPECT_EQ(status, ReleaseStatus::released);
    EXPECT_EQ(engine.unconfirmed_releases(), 0U);
}

TEST_F(OwnerRecordTest, TakesAMissingKeyForNoLossIfAnEarlierTryMayHaveRun) {
    owner_after_renaming(yes);
    end();
    cut();
    answer("release", no);
    EXPECT_EQ(status, ReleaseStatus::unknown);
}

TEST_F(OwnerRecordTest, RetriesAReleaseUntilItsTimeIsUp) {
    owner_after_renaming(yes);
    end();
    const Time start = runtime.now();
    for (; unanswered() == "release" && runtime.now() < start + 1min; run(250ms)) {
        answer("release", "-LOADING\r\n");
    }
    EXPECT_GT(runtime.now(), start + 2s);
    EXPECT_LT(runtime.now(), start + 3s);
    EXPECT_EQ(engine.unconfirmed_releases(), 0U);
}

TEST_F(OwnerRecordTest, DoesNotRetryAReleaseAfterARefusedLogin) {
    owner_after_renaming(yes);
    end();
    answer("release", "-NOAUTH\r\n");
    run(1s);
    EXPECT_EQ(unanswered(), "");
    EXPECT_EQ(engine.unconfirmed_releases(), 0U);
}

class FairPlacesTest : public EngineTest {
protected:
    /// Queues fair callers. The first is refused, and the command for the others is under way.
    void queue(std::size_t count) {
        LockOptions options;
        options.fair = true;
        while (callers.size() < count) callers.push_back(&ask(mutex_spec(options)));
        answer("acquire", busy);
    }
    /// Answers everything, and returns how many places each command kept and left.
    std::string serve() {
        std::string counts;
        while (!unanswered().empty()) {
            if (sent.front().operation == "acquire") {
                refuse();
                continue;
            }
            const Sent places = answer("places", bulk(""));
            const std::size_t left = places.arguments.size() - 4 - std::stoul(places.argument(3));
            counts += "+" + places.argument(3) + "-" + std::to_string(left) + " ";
        }
        return counts;
    }

    std::vector<Call*> callers;
};

TEST_F(FairPlacesTest, AreTakenAndRefreshedInBatchesWithOneCommandUnderWay) {
    queue(701);
    EXPECT_EQ(serve(), "+300-0 +300-0 +100-0 ");
    run(10s);
    EXPECT_EQ(unanswered().size(), std::string{"acquire places"}.size()) << unanswered();
    EXPECT_EQ(serve(), "+300-0 +300-0 +100-0 ");
}

TEST_F(FairPlacesTest, AreLeftEvenAfterTheirQueueIsGone) {
    queue(3);
    for (auto call = callers.rbegin(); call != callers.rend(); ++call) (*call)->cancel({});
    answer("places", bulk(""));
    answer("acquire", busy);
    answer("release", no);
    const Sent leaving = answer("places", bulk(""));
    EXPECT_EQ(leaving.argument(3), "0");
    EXPECT_EQ(leaving.arguments.size(), 4U + 2);
}

TEST_F(FairPlacesTest, TheHeadThatTheReplyNamesAsksEvenOutOfItsLocalTurn) {
    queue(3);
    const std::string third = sent.at(0).argument(5);
    answer("places", bulk(third));
    answer("acquire", busy);
    EXPECT_EQ(answer("acquire", number(10)).waiter(), third);
    EXPECT_EQ(callers[0]->outcome + " " + callers[2]->outcome, "waiting 10");
}

class PooledNameTest : public EngineTest {
protected:
    PooledNameTest() { pooled.pool = pool; }

    /// Takes the name from Redis, and says whether the pool then keeps it.
    bool use(const char* name = "a") {
        Call& call = ask(pooled, Duration::max(), {name});
        answer("acquire", tokens(1, 1000));
        release(call);
        return engine.is_pooled(*named(pooled, "", name));
    }

    LockSpec pooled = mutex_spec({10min});
};

TEST_F(PooledNameTest, IsKeptAndLentWithoutACommandUntilItHasBeenIdleTooLong) {
    ASSERT_TRUE(use());
    answer("renew", yes);  // A new subscription makes it check the hold.
    run(2s);
    Call& call = ask(pooled, 0s);
    EXPECT_EQ(call.outcome, "2");
    release(call);
    run(2990ms);
    EXPECT_EQ(unanswered(), "");
    run(20ms);
    answer("release", yes);
    EXPECT_TRUE(use());
}

TEST_F(PooledNameTest, PausesWhenAnotherClientAsksEvenDuringItsFirstUse) {
    Call& first = hold(pooled, tokens(1, 1000));
    answer("renew", yes);
    publish("?a");
    EXPECT_TRUE(held(first));
    release(first);
    answer("release", yes);
    EXPECT_FALSE(use());
    answer("release", yes);
    run(PooledName::pause_when_wanted);
    EXPECT_TRUE(use());
}

TEST_F(PooledNameTest, IsNotKeptFromAPollerOfItsOwnClient) {
    LockOptions polling;
    polling.wait = Wait::retry;
    ask(mutex_spec(polling));
    refuse();
    EXPECT_FALSE(use());
}

TEST_F(PooledNameTest, PausesAfterMaxHold) {
    ASSERT_TRUE(use());
    answer("renew", yes);
    for (int second = 0; second < 8; ++second) {
        release(ask(pooled, 0s));
        run(1s);
    }
    answer("release", yes);
    EXPECT_FALSE(use());
}

TEST_F(PooledNameTest, TheLeastRecentlyUsedMakesRoom) {
    ASSERT_TRUE(use("a"));
    answer("renew", yes);
    ASSERT_TRUE(use("b"));
    release(ask(pooled, 0s));
    ASSERT_TRUE(use("c"));
    EXPECT_EQ(unanswered(), "release");
    EXPECT_EQ(pool->size(), 2U);
    EXPECT_FALSE(engine.is_pooled(*named(pooled, "", "b")));
}

class TicketTest : public EngineTest {
protected:
    Call& ask_for_two(Duration wait = Duration::max()) {
        LockSpec part = mutex_spec({});
        part.part = true;
        return ask(part, wait, {"a", "b"});
    }
};

TEST_F(TicketTest, TakesItsNamesInTurnAndStoresTheHighestToken) {
    const Call& call = ask_for_two();
    EXPECT_EQ(unanswered(), "acquire");
    answer("acquire", number(20));
    answer("acquire", number(10));
    EXPECT_EQ(answer("fence", number(20)).argument(2), "20");
    EXPECT_EQ(call.outcome, "waiting");
    answer("fence", number(20));
    EXPECT_EQ(call.outcome, "20");
}

TEST_F(TicketTest, StartsOverIfANameIsLostWhileItStores) {
    const Call& call = ask_for_two();
    answer("acquire", number(10));
    answer("acquire", number(20));
    answer("fence", no);
    answer("fence", number(20));
    EXPECT_EQ(unanswered(), "release release acquire");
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

TEST_F(TicketTest, FailsOnceTheEngineIsClosed) {
    const Call& storing = ask_for_two();
    answer("acquire", number(10));
    answer("acquire", number(20));
    engine.close();
    EXPECT_EQ(storing.outcome + " " + ask().outcome, "failed failed");
    answer("fence", number(20));
    answer("fence", number(20));
    EXPECT_EQ(unanswered(), "release release");
}

using SwitchboardTest = EngineTest;

TEST_F(SwitchboardTest, TellsAChannelsListenersAndUnsubscribesAfterTheLast) {
    hold();  // A server that has never answered is not subscribed to.
    Switchboard& board = engine.switchboard();
    std::string heard;
    Switchboard::Listener first{[&] { heard += '1'; }};
    Switchboard::Listener second{[&] { heard += '2'; }};
    Switchboard::Listener other{[&] { heard += 'o'; }};
    EXPECT_TRUE(board.listen(first, 0, "x") && board.listen(second, 0, "x"));
    board.listen(other, 0, "y");
    run();
    EXPECT_EQ(std::exchange(heard, {}), "12o") << "joining is news";

    const auto count = board.news_count();
    board.leave(first, "x");
    board.announce("x");
    board.announce("unknown");
    run();
    EXPECT_EQ(heard, "2");
    EXPECT_EQ(board.news_count(), count + 2);
    EXPECT_EQ(channels.size(), 2U);
    board.leave(second, "x");
    run();
    EXPECT_EQ(channels, std::set<std::string>{"y"});
}

class ClusterTest : public EngineTest {
protected:
    ClusterTest() : EngineTest{"redis+cluster://a"} {}
};

TEST_F(ClusterTest, ForgetsTheNodesThatHaveLeft) {
    auto& cluster = static_cast<Cluster&>(deployment.route(0));
    for (int generation = 0; generation < 50; ++generation) {
        master = "node" + std::to_string(generation);
        cluster.find_masters([](const auto&, const auto&) {});
        run(200ms);
        run(10ms);
        ASSERT_EQ(cluster.node_for(0), &cluster.node_at({master, 6379}));
        ASSERT_LE(cluster.known_nodes(), 2U) << "the seed and the master";
        ASSERT_LE(runtime.open_streams().size(), 2U);
    }
}

}  // namespace
}  // namespace redlock::detail
