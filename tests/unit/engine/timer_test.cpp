#include <map>
#include <random>

#include "fixture.hpp"

namespace redlock::detail {
namespace {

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

}  // namespace
}  // namespace redlock::detail
