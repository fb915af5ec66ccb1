// Await a lock in C++20 coroutines that all run on one event loop.

#include <condition_variable>
#include <coroutine>
#include <functional>
#include <iostream>
#include <mutex>
#include <queue>
#include <stop_token>
#include <utility>

#include <redlock/cxx20.hpp>

#include "example.hpp"

namespace {

// Your framework has its own versions of these two types.
class EventLoop {
public:
    void post(std::function<void()> task) {
        const std::lock_guard guard{mutex_};
        tasks_.push(std::move(task));
        posted_.notify_one();
    }

    void run_one() {
        std::unique_lock guard{mutex_};
        posted_.wait(guard, [&] { return !tasks_.empty(); });
        const auto task = std::move(tasks_.front());
        tasks_.pop();
        guard.unlock();
        task();
    }

private:
    std::mutex mutex_;
    std::condition_variable posted_;
    std::queue<std::function<void()>> tasks_;
};

struct Task {
    struct promise_type {
        Task get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };
};

Task book(int guest, redlock::Mutex seats, std::stop_token stop, EventLoop& loop, int& booked) {
    const auto on_loop = [&loop](std::function<void()> task) { loop.post(std::move(task)); };
    try {
        const redlock::Lease lease = co_await redlock::co_acquire(seats, stop).resume_on(on_loop);
        std::cout << "guest " << guest << " books seat " << ++booked << '\n';
    } catch (const redlock::Error& error) {
        std::cout << "guest " << guest << " leaves: " << error.what() << '\n';
    }
}

}  // namespace

int main() try {
    EventLoop loop;
    int booked = 0;
    const auto seats = example::connect().mutex("seats");
    auto doors_closed = seats.acquire();

    // Three wait, and no thread is blocked for any of them.
    std::stop_source impatience;
    book(1, seats, {}, loop, booked);
    book(2, seats, impatience.get_token(), loop, booked);
    book(3, seats, {}, loop, booked);

    impatience.request_stop();
    doors_closed.release();
    for (int guest = 1; guest <= 3; ++guest) loop.run_one();
    return booked == 2 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
    return example::report(error);
}
