#pragma once

#include <chrono>

// Qt has a macro of this name.
#pragma push_macro("forever")
#undef forever

namespace redlock {

/// Any `std::chrono` duration or time point as a wait from now: rounded up, never negative, and
/// "for ever" from `max()` or a century upwards.
class Timeout {
public:
    template <class Rep, class Period>
    constexpr Timeout(std::chrono::duration<Rep, Period> wait)
        : value_{wait == (wait.max)() ? forever : saturate(wait)} {}

    template <class Clock, class Duration>
    explicit Timeout(std::chrono::time_point<Clock, Duration> end)
        : value_{end == (end.max)() ? forever
                                    : saturate(Wide{end.time_since_epoch()} -
                                               Wide{Clock::now().time_since_epoch()})} {}

    constexpr std::chrono::nanoseconds value() const { return value_; }

    // Here and above, the parentheses keep the `max` macro of <windows.h> out.
    static constexpr std::chrono::nanoseconds forever = (std::chrono::nanoseconds::max)();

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
/// `Timeout::forever` for the other headers, where that word may be a macro.
inline constexpr std::chrono::nanoseconds no_timeout = Timeout::forever;
}  // namespace detail

}  // namespace redlock

#pragma pop_macro("forever")
