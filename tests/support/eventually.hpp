#pragma once

#include <chrono>
#include <functional>
#include <string>

namespace redlock::test {

/// Long enough for anything that is bound to happen, even on an overloaded machine.
inline constexpr std::chrono::milliseconds patience{20'000};

/// Polls until the condition is true. False if the time runs out first.
[[nodiscard]] bool eventually(const std::function<bool()>& condition,
                              std::chrono::milliseconds timeout = patience);

/// The same for set-up code: throws "timed out waiting for <what>".
void wait_for(const std::string& what, const std::function<bool()>& condition,
              std::chrono::milliseconds timeout = patience);

}  // namespace redlock::test
