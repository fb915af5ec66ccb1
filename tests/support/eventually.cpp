#include "support/eventually.hpp"

#include <algorithm>
#include <stdexcept>
#include <thread>

namespace redlock::test {

using namespace std::chrono_literals;

bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds timeout) {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    for (auto pause = 1ms; !condition(); pause = std::min(pause + 1ms, 20ms)) {
        if (std::chrono::steady_clock::now() >= deadline) return false;
        std::this_thread::sleep_for(pause);
    }
    return true;
}

void wait_for(const std::string& what, const std::function<bool()>& condition,
              std::chrono::milliseconds timeout) {
    if (!eventually(condition, timeout)) throw std::runtime_error{"timed out waiting for " + what};
}

}  // namespace redlock::test
