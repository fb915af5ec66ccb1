#pragma once

// The library's threads never run Python code or take the GIL. So they cannot deadlock with it, and
// may outlive the interpreter. They leave letters here, and _post.py reads them.

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "../../src/c/binding.hpp"

namespace redlock::python {

/// Names a Python function. 0 is nobody.
using Address = std::uint64_t;

/// Without an address, it is a line for the log.
struct Letter {
    Address address = 0;
    binding::Level level{};
    std::string line{};
};

/// Thread-safe.
class Mailbox {
public:
    void post(Letter letter) {
        const std::lock_guard lock{mutex_};
        if (letter.address == 0 && letters_.size() >= most_unread_lines) return;
        letters_.push_back(std::move(letter));
        filled_.notify_one();
    }

    /// Waits for at least one letter.
    std::vector<Letter> take() {
        std::unique_lock lock{mutex_};
        filled_.wait(lock, [this] { return !letters_.empty(); });
        return std::exchange(letters_, {});
    }

private:
    static constexpr std::size_t most_unread_lines = 100'000;

    std::mutex mutex_;
    std::condition_variable filled_;
    std::vector<Letter> letters_;
};

struct Post {
    /// Ends of asynchronous calls, apart from the rest so that no user code can hold them up.
    Mailbox wakeups;
    /// Log lines and loss callbacks.
    Mailbox events;
    std::atomic<binding::Level> least_level{binding::Level::warning};
};

/// Never destroyed. A forked child makes a new one, since a mutex in this may be locked for good.
inline Post* post = nullptr;

inline void log_event(const Event& event) {
    const binding::Level level = binding::level_of(event);
    if (level >= post->least_level) post->events.post({0, level, to_string(event)});

    // Waking this thread for each event would make a free lock half as dear again. So after an idle
    // spell it pauses, and the next events gather.
    using namespace std::chrono_literals;
    using Clock = std::chrono::steady_clock;
    thread_local Clock::time_point last_event;
    if (Clock::now() - last_event > 10us) std::this_thread::sleep_for(2ms);
    last_event = Clock::now();
}

}  // namespace redlock::python
