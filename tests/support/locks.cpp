#include "support/locks.hpp"

#include <future>
#include <vector>

namespace redlock::test {

LockOptions renewed(std::chrono::milliseconds lease) {
    LockOptions options;
    options.lease = lease;
    return options;
}

LockOptions fixed(std::chrono::milliseconds lease) {
    auto options = renewed(lease);
    options.auto_renew = false;
    return options;
}

Error thrown_by(const std::function<void()>& call) {
    try {
        call();
    } catch (const Error& error) {
        return error;
    }
    return {Errc{}, "nothing was thrown"};
}

Errc error_of(const std::function<void()>& call) { return thrown_by(call).errc(); }

bool is_free(const Acquirable& lock) { return lock.try_acquire().held(); }

void in_threads(std::size_t count, const std::function<void(std::size_t)>& body) {
    std::vector<std::future<void>> threads(count);
    for (std::size_t i = 0; i < count; ++i) threads[i] = std::async(std::launch::async, body, i);
    for (auto& thread : threads) thread.get();
}

}  // namespace redlock::test
