#pragma once

#include <pthread.h>

#include <cassert>
#include <utility>

namespace redlock::detail {

/// A thread from `start_thread`, to be joined or detached once. It stands in for `std::thread`,
/// which cannot be given a stack size.
class OsThread {
public:
    OsThread() = default;
    explicit OsThread(pthread_t thread) noexcept : thread_{thread}, joinable_{true} {}
    OsThread(OsThread&& other) noexcept { *this = std::move(other); }
    OsThread& operator=(OsThread&& other) noexcept {
        assert(!joinable_);
        thread_ = other.thread_;
        joinable_ = std::exchange(other.joinable_, false);
        return *this;
    }
    ~OsThread() { assert(!joinable_); }

    bool joinable() const noexcept { return joinable_; }
    bool is_this_thread() const noexcept {
        return joinable_ && pthread_equal(thread_, pthread_self()) != 0;
    }
    void join() {
        if (std::exchange(joinable_, false)) pthread_join(thread_, nullptr);
    }
    void detach() noexcept {
        if (std::exchange(joinable_, false)) pthread_detach(thread_);
    }

private:
    pthread_t thread_{};
    bool joinable_ = false;
};

}  // namespace redlock::detail
