#pragma once

#include <pthread.h>

#include <functional>
#include <utility>

#include <gtest/gtest.h>

namespace redlock::test {

/// A thread that can be cancelled, and has a stack of a chosen size.
class PosixThread {
public:
    explicit PosixThread(std::function<void()> body, std::size_t stack_size = 1U << 20U)
        : body_{std::move(body)} {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, stack_size);
        pthread_attr_setguardsize(&attributes, 1U << 20U);  // Too wide for a frame to jump.
        const auto start = [](void* self) -> void* {
            static_cast<PosixThread*>(self)->body_();
            return nullptr;
        };
        EXPECT_EQ(pthread_create(&thread_, &attributes, start, this), 0);
        pthread_attr_destroy(&attributes);
    }

    void cancel() const { pthread_cancel(thread_); }
    /// Returns whether it was cancelled.
    bool join() const {
        void* result = nullptr;
        pthread_join(thread_, &result);
        return result == PTHREAD_CANCELED;
    }

private:
    std::function<void()> body_;
    pthread_t thread_{};
};

}  // namespace redlock::test
