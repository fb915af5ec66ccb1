// A program without a data race, for ThreadSanitizer and a library that was built without it. The
// sanitizer cannot see that library's atomics, so only what it intercepts orders these accesses.

#include <cstdlib>
#include <functional>
#include <future>
#include <iostream>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

#include <redlock/redlock.hpp>

namespace {

using namespace std::chrono_literals;

constexpr int threads = 6;
constexpr int rounds = 200;

/// Has each thread call `add_one(thread, count)` many times, and checks the count.
void count_with(const char* name, const std::function<void(int, int&)>& add_one) {
    int count = 0;
    std::vector<std::thread> running;
    running.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
        running.emplace_back([&, thread] {
            for (int round = 0; round < rounds; ++round) add_one(thread, count);
        });
    }
    for (std::thread& thread : running) thread.join();
    std::cout << name << ": " << count << std::endl;
    if (count != threads * rounds) std::abort();
}

template <class Lock>
void count_under(const char* name, std::vector<Lock> locks) {
    count_with(name, [&](int thread, int& count) {
        const std::lock_guard guard{locks[static_cast<std::size_t>(thread) % locks.size()]};
        ++count;
    });
}

void count_in_callbacks(const char* name, const redlock::Mutex& mutex, redlock::Delivery delivery) {
    count_with(name, [&](int thread, int& count) {
        if (thread % 2 == 0) {
            const redlock::Lease lease = mutex.acquire();
            ++count;
            return;
        }
        // The callbacks own memory, which is freed by whichever thread destroys them.
        auto done = std::make_shared<std::promise<void>>();
        const std::future<void> released = done->get_future();
        const auto on_lease = [&count, done, delivery](redlock::AcquireResult result) {
            redlock::Lease lease = result.get();
            lease.on_lost([text = std::string(100, 'x')] { std::cerr << text; });
            ++count;
            lease.async_release([done](redlock::ReleaseStatus) { done->set_value(); }, delivery);
        };
        const auto pending = mutex.async_acquire_with(1h, on_lease, {delivery});
        released.wait();
    });
}

/// Callbacks that run beside the thread which ends them, and use memory of their own.
void end_callbacks(const redlock::Client& client) {
    count_with("ended callbacks", [&](int thread, int& count) {
        const std::string name = "m" + std::to_string(thread);
        const auto own_memory = [] {
            return [text = std::string(100, 'x')](const auto&...) mutable { text[0] = 'y'; };
        };
        const redlock::Watch watch = client.watch(name, own_memory());
        const redlock::Lease lease = client.mutex(name).acquire();
        lease.async_extend(1h, own_memory());
        const auto cancelled = client.mutex(name).async_acquire(1h, own_memory());
        const auto granted = client.mutex(name + "+").async_acquire(1h, own_memory());

        const redlock::Lease counting = client.mutex("m").acquire();
        ++count;
    });
}

}  // namespace

int main(int, char** argv) try {
    const redlock::Client client{argv[1]};
    const redlock::Client other{argv[1]};
    redlock::LockOptions unwaited;
    unwaited.wait_for_release = false;
    redlock::LockOptions fair;
    fair.fair = true;

    count_under("mutex", std::vector{client.mutex("a")});
    count_under("two clients", std::vector{client.mutex("b"), other.mutex("b")});
    count_under("unwaited", std::vector{client.mutex("c", unwaited), other.mutex("c", unwaited)});
    count_under("fair", std::vector{client.mutex("d", fair)});
    count_under("recursive", std::vector{client.recursive_mutex("e")});
    count_under("pool", std::vector{client.pool().mutex("f")});
    count_under("several names", std::vector{client.multi_mutex({"g", "h"})});

    auto shared = client.shared_mutex("i");
    count_with("readers", [&](int, int& count) {
        {
            const std::lock_guard writing{shared};
            ++count;
        }
        const std::shared_lock reading{shared};
        if (count == 0) std::abort();
    });

    using redlock::Delivery;
    count_in_callbacks("callbacks in turn", client.mutex("j"), Delivery::in_turn);
    count_in_callbacks("callbacks at once", client.mutex("k"), Delivery::at_once);
    count_in_callbacks("callbacks of a pool", client.pool().mutex("l"), Delivery::at_once);
    end_callbacks(client);
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
