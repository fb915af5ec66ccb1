#include "redis/runtime.hpp"

#include <algorithm>

namespace redlock::detail {
namespace {

template <class Schedule>
Time first_of(const Schedule& schedule) {
    return schedule.empty() ? never : schedule.begin()->first;
}

}  // namespace

Duration Runtime::jitter(Duration longest) {
    const auto spread = static_cast<std::uint64_t>(longest.count() / 2 + 1);
    return longest - Duration{static_cast<Duration::rep>(random_below(spread))};
}

Time Runtime::next_due() const { return std::min(first_of(timers_), first_of(tasks_)); }

void Runtime::run_due() {
    const Time start = now();
    while (next_due() <= start) {
        if (first_of(tasks_) <= first_of(timers_)) {
            tasks_.extract(tasks_.begin()).mapped()();
        } else {
            Timer& timer = *timers_.begin()->second;
            timer.cancel();
            timer.call_(timer.owner_);
        }
    }
}

void Timer::set(Time when) {
    cancel();
    armed_ = when != never;
    if (armed_) entry_ = runtime_.timers_.emplace(when, this);
}

void Timer::set_by(Time latest) {
    if (!armed_ || latest < entry_->first) set(latest);
}

void Timer::cancel() {
    if (std::exchange(armed_, false)) runtime_.timers_.erase(entry_);
}

}  // namespace redlock::detail
