#pragma once

#include <chrono>
#include <string>

namespace redlock::detail {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using Millis = std::chrono::milliseconds;

/// Monotonic, and unlike `steady_clock` it runs on while the machine is suspended, as the leases
/// on the server do.
struct BootClock {
    using duration = Duration;
    using time_point = std::chrono::time_point<BootClock>;
    static time_point now() noexcept;
};

using Time = BootClock::time_point;

inline constexpr Time never = Time::max();

/// The milliseconds, rounded up.
inline std::string in_ms(Duration duration) {
    return std::to_string(std::chrono::ceil<Millis>(duration).count());
}

inline std::string describe(Duration duration) { return in_ms(duration) + " ms"; }

}  // namespace redlock::detail
