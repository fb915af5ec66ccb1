// Takes a lock in a coroutine, with a standard library that may have no stop tokens.

#include <future>

#include <redlock/cxx20.hpp>

namespace {

struct Task {
    struct promise_type {  // NOLINT(readability-identifier-naming)
        static Task get_return_object() { return {}; }
        static std::suspend_never initial_suspend() { return {}; }
        static std::suspend_never final_suspend() noexcept { return {}; }
        static void return_void() {}
        static void unhandled_exception() { std::terminate(); }
    };
};

Task use(redlock::Mutex mutex, std::promise<bool> worked) {
    using namespace std::chrono_literals;
    redlock::Lease lease = co_await redlock::co_acquire(mutex);
    const redlock::Lease second = co_await redlock::co_try_acquire_for(mutex, 0s);
    const bool extended = co_await redlock::co_extend(lease, 1h);
    const auto status = co_await redlock::co_release(std::move(lease));
    worked.set_value(!second && extended && status == redlock::ReleaseStatus::released);
}

}  // namespace

int main(int, char** argv) {  // NOLINT(bugprone-exception-escape)
    const redlock::Client client{argv[1]};
    std::promise<bool> worked;
    auto result = worked.get_future();
    use(client.mutex("a"), std::move(worked));
    return result.get() ? 0 : 1;
}
