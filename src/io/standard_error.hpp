#pragma once

#include <string_view>

#include <redlock/event.hpp>

namespace redlock::detail {

/// Writes one line about a loss or a warning. Thread-safe. A process writes at most ten lines of
/// each a minute, and none that would block it or raise SIGPIPE.
void complain_on_standard_error(EventType type, std::string_view message) noexcept;

}  // namespace redlock::detail
