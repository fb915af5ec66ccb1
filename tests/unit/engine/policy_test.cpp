#include <tuple>

#include "fixture.hpp"

namespace redlock::detail {
namespace {

constexpr Time noon{12h};

TEST(Policy, OrderInPlace) {
    EXPECT_EQ(order_in_place(true, true), Order::queue);
    EXPECT_EQ(order_in_place(false, true), Order::any);
    EXPECT_EQ(order_in_place(true, false), Order::poll);
    EXPECT_EQ(order_in_place(false, false), Order::poll);
}

TEST(Policy, NextAfter) {
    struct Row {
        const char* name;
        void (*change)(Refusal&);
        bool overtook_release;
        unsigned asks;  // At once, before `then`.
        Next then;
    };
    const std::vector<Row> table{
        {"busy", [](Refusal&) {}, false, 0, Next::report},
        {"own release", [](Refusal&) {}, true, 0, Next::await_release},
        {"outage", [](Refusal& r) { r.outage = true; }, true, 0, Next::report},
        {"cut", [](Refusal& r) { r.outage = r.cut = true; }, false, 4, Next::report},
        {"cut again", [](Refusal& r) { r.outage = r.cut = true, r.setbacks = 1; }, false, 1,
         Next::report},
        {"other seat", [](Refusal& r) { r.other_seat = true; }, false, 12, Next::report},
        {"seats again", [](Refusal& r) { r.other_seat = r.chased_seats = true; }, false, 2,
         Next::report},
        {"unsettled", [](Refusal& r) { r.unsettled = true; }, false, 0, Next::pause},
    };
    for (const Row& row : table) {
        Refusal last;
        row.change(last);
        for (unsigned i = 0; i < row.asks; ++i)
            EXPECT_EQ(next_after(last, row.overtook_release), Next::ask) << row.name;
        EXPECT_EQ(next_after(last, row.overtook_release), row.then) << row.name;
    }
}

TEST(Policy, AnOutageThatHasEndedIsNoSetback) {
    Refusal last;
    note_refusal(last, {{}, Failure{Errc::unavailable}});
    next_after(last, false);
    ASSERT_EQ(last.setbacks, 1U);
    note_refusal(last, {});
    EXPECT_EQ(last.setbacks, 0U);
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
    const Patience endless{Duration::max(), false, noon};
    const Failure outage{Errc::unavailable};
    const Failure grace = Failure::caused_by(Cause::grace, Errc::unavailable, "");
    // The caller, the failure, since when it has lasted, and whether that ends the wait 10 s after
    // noon.
    const std::vector<std::tuple<Patience, Failure, Time, bool>> table{
        {endless, outage, noon, true},
        {endless, outage, noon + 1ns, false},
        {{Duration::max(), false, noon + 1ns}, outage, noon, false},
        {endless, grace, noon, false},
        {endless, {Errc::auth}, noon + 10s, true},
        {{1h, false, noon}, outage, noon, false},
        {{1s, false, noon, true}, grace, noon + 10s, true},
    };
    for (std::size_t row = 0; row < table.size(); ++row) {
        const auto& [caller, why, since, ends] = table[row];
        EXPECT_EQ(gives_up(caller, why, since, 10s, noon + 10s), ends) << row;
    }
}

TEST(Policy, GivesUpOnAJobThatIsDoneForLongerThanTheWait) {
    EXPECT_FALSE(gives_up_on_job({1min, false, noon}, 0s, noon));
    EXPECT_FALSE(gives_up_on_job({1min, false, noon}, 50s, noon + 10s));
    EXPECT_TRUE(gives_up_on_job({1min, false, noon}, 51s, noon + 10s));
    EXPECT_FALSE(gives_up_on_job({Duration::max(), false, noon}, Duration::max(), noon));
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

}  // namespace
}  // namespace redlock::detail
