#include "fixture.hpp"

namespace redlock::detail {
namespace {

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

}  // namespace
}  // namespace redlock::detail
