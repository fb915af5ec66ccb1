#pragma once

#include <chrono>

namespace redlock {

/// Any `std::chrono` duration or time point as a wait from now: rounded up, never negative, and
/// "for ever" from `max()` or a century upwards.
class Timeout {
public:
    template <class Rep, class Period>
    constexpr Timeout(std::chrono::duration<Rep, Period> wait)
        : value_{wait == wait.max() ? forever : saturate(wait)} {}

    template <class Clock, class Duration>
    explicit Timeout(std::chrono::time_point<Clock, Duration> end)
        : value_{end == end.max() ? forever
                                  : saturate(Wide{end.time_since_epoch()} -
                                             Wide{Clock::now().time_since_epoch()})} {}

    constexpr std::chrono::nanoseconds value() const { return value_; }

    static constexpr std::chrono::nanoseconds forever = std::chrono::nanoseconds::max();

private:
    using Wide = std::chrono::duration<long double, std::nano>;

    static constexpr std::chrono::nanoseconds saturate(Wide wait) {
        if (!(wait.count() > 0)) return {};
        if (wait > std::chrono::hours{24 * 365 * 100}) return forever;
        return std::chrono::ceil<std::chrono::nanoseconds>(wait);
    }

    std::chrono::nanoseconds value_;
};

namespace detail {
/// Its name in release 1.0.
using Timeout = redlock::Timeout;
}  // namespace detail

}  // namespace redlock
