#include <gtest/gtest.h>

#include "client/url.hpp"
#include "deployment/deployment.hpp"
#include "lease/engine.hpp"
#include "locks/kinds.hpp"
#include "support/expectations.hpp"
#include "verification/fuzz/fake_runtime.hpp"

// One member of a quorum, on a fake clock, whose server answers only when the test lets it.

namespace redlock::test {
namespace {

using namespace std::chrono_literals;
using detail::Purpose;

class QuorumBacklog : public testing::Test {
protected:
    QuorumBacklog() {
        detail::Context& context = deployment.context();
        context.on_event = [this](const Event& event) {
            if (event.type == EventType::server_down) complaint = event.message;
            if (event.type != EventType::warning) health.push_back(event.type);
        };
        context.has_stake = [] { return false; };
        ask(1, Purpose::other);
        runtime.pass(1ms);
        answer(SIZE_MAX);
    }

    /// Each request carries a number, which the server sends back.
    void ask(std::size_t count, Purpose purpose) {
        for (; count > 0; --count) {
            const std::string number = std::to_string(++asked);
            detail::Request request{{"ECHO", number}};
            request.purpose = purpose;
            deployment.route(0).send(std::make_shared<detail::Request>(std::move(request)),
                                     [this, number, purpose](const detail::Outcome& outcome) {
                                         if (outcome.failure) return static_cast<void>(++failed);
                                         EXPECT_EQ(outcome.reply.text, number);
                                         served.push_back(purpose);
                                     });
        }
    }
    void answer(std::size_t most) {
        for (const auto& stream : runtime.open_streams()) {
            for (; most > 0; --most) {
                const std::optional<detail::Reply> command = stream->commands.next();
                if (!command) break;
                stream->deliver((*command)[0].text == "HELLO" ? "*0\r\n"
                                                              : '+' + (*command)[1].text + "\r\n");
            }
        }
        runtime.pass(0s);
    }
    /// The server runs for a moment in each half second. Returns the largest backlog.
    std::size_t run_for(std::chrono::seconds time, std::size_t requests, std::size_t answers) {
        std::size_t largest = 0;
        for (auto left = time / 500ms; left > 0; --left) {
            ask(requests, Purpose::grant);
            ask(requests / 10, Purpose::renewal);
            runtime.pass(500ms);
            largest = std::max(largest, asked - failed - served.size());
            answer(answers);
        }
        return largest;
    }

    std::size_t asked = 0;
    std::size_t failed = 0;
    std::vector<Purpose> served;
    std::vector<EventType> health;
    std::string complaint;

    const ClientOptions options;
    FakeRuntime runtime;
    detail::Deployment deployment{
        runtime, options,
        detail::parse_quorum({"127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"}, options), true};
};

TEST_F(QuorumBacklog, AServerThatAnswersTooSlowlyIsReportedAndItsBacklogBounded) {
    // With no bound it would reach 15,000.
    EXPECT_LT(run_for(15s, 500, 50), 3000U);
    ASSERT_GE(health.size(), 2U);
    EXPECT_EQ(health[1], EventType::server_down);
    EXPECT_TRUE(mentions(complaint, "more slowly than it is asked"));
}

TEST_F(QuorumBacklog, ItIsReportedUpOnceItHasKeptUpForAWhile) {
    run_for(2s, 500, 50);
    run_for(5s, 10, SIZE_MAX);
    EXPECT_EQ(health, (std::vector{EventType::server_up, EventType::server_down}));

    const std::size_t failed_before = failed;
    run_for(7s, 10, SIZE_MAX);
    EXPECT_EQ(health,
              (std::vector{EventType::server_up, EventType::server_down, EventType::server_up}));
    EXPECT_EQ(failed, failed_before);
}

TEST_F(QuorumBacklog, ReleasesThatOnlyLeaveAQueueDoNotPileUpOnIt) {
    using namespace detail;
    Engine engine{deployment,
                  {"me", "1@host"},
                  std::make_shared<LeaseCommons>(std::make_shared<Notifier>(nullptr, [](auto) {}))};
    run_for(2s, 500, 50);
    const auto record =
        std::make_shared<OwnerRecord>(engine.session, named(mutex_spec({}), "", "a"));
    record->rename(false, {});
    record->note_place("waiter");
    record->release(false, runtime.now() + 1s, nullptr);
    runtime.pass(1ms);
    EXPECT_EQ(engine.session.releases.count, 2U) << "one for each of the other servers";
    engine.close();
    runtime.drop_tasks();
}

TEST_F(QuorumBacklog, ARenewalOvertakesAllThatIsNotYetSent) {
    served.clear();
    ask(3 * detail::Backlog::window, Purpose::grant);
    ask(1, Purpose::renewal);
    answer(detail::Backlog::window + 1);
    ASSERT_EQ(served.size(), detail::Backlog::window + 1);
    EXPECT_EQ(served.back(), Purpose::renewal);
}

TEST_F(QuorumBacklog, AHealthyServerServesALargeBurstWhole) {
    ask(20'000, Purpose::grant);
    for (int turn = 0; turn < 20; ++turn) {
        runtime.pass(25ms);
        answer(1000);
    }
    EXPECT_EQ(served.size(), 20'001U);
    EXPECT_EQ(health, std::vector{EventType::server_up});
}

}  // namespace
}  // namespace redlock::test
