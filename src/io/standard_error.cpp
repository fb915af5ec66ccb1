#include "io/standard_error.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>

#include "io/os.hpp"

namespace redlock::detail {
namespace {

constexpr Duration line_interval = 6s;
constexpr int lines_at_once = 10;

/// Allows a burst of `lines_at_once`, and then one line in each `line_interval`. It takes no mutex,
/// which a `fork()` could leave locked.
struct RateLimit {
    /// When a whole burst will be allowed again.
    std::atomic<Duration::rep> paid_at{0};
    std::atomic<unsigned> left_out{0};

    bool take() noexcept {
        const Duration::rep now = BootClock::now().time_since_epoch().count();
        const Duration::rep cost = line_interval.count();
        for (Duration::rep before = paid_at; before <= now + (lines_at_once - 1) * cost;) {
            if (paid_at.compare_exchange_weak(before, std::max(before, now) + cost)) return true;
        }
        return false;
    }
};

RateLimit loss_lines;
RateLimit warning_lines;

}  // namespace

void complain_on_standard_error(EventType type, std::string_view message) noexcept {
    const Uninterruptible whole;
    const bool loss = type == EventType::lost;
    RateLimit& limit = loss ? loss_lines : warning_lines;
    pollfd output{STDERR_FILENO, POLLOUT, 0};
    if (::poll(&output, 1, 0) != 1 || output.revents != POLLOUT || !limit.take()) {
        ++limit.left_out;
        return;
    }

    std::array<char, 48> others{};
    if (const unsigned count = limit.left_out.exchange(0); count > 0) {
        std::snprintf(others.data(), others.size(), " (%u such lines were left out)", count);
    }
    // Short enough for a pipe to take it whole.
    std::array<char, 512> line{};
    const int size = std::snprintf(
        line.data(), line.size(), "redlock: %.*s%s%s\n",
        static_cast<int>(std::min<std::size_t>(message.size(), 360)), message.data(),
        loss ? ". Its work may have overlapped another holder's; with_lock reports that" : "",
        others.data());
    [[maybe_unused]] const auto written =
        ::write(STDERR_FILENO, line.data(), static_cast<std::size_t>(size));
}

}  // namespace redlock::detail
