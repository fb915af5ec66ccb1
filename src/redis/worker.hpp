#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include <redlock/detail/function.hpp>

namespace redlock::detail {

/// A thread that runs jobs in order. Thread-safe. Jobs must not throw.
class Worker {
public:
    explicit Worker(const char* name);
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() { stop(); }

    void post(Function<> job) const { queue_->put(std::move(job)); }
    /// A way to post that may outlive the worker. Once it has stopped, jobs are dropped.
    std::function<void(Function<>)> inbox() const {
        return [queue = queue_](Function<> job) { queue->put(std::move(job)); };
    }

    /// The jobs posted so far still run. One of them that calls this does not wait for the rest.
    void stop(bool wait = true);

private:
    // Shared with the thread, which may outlive this object.
    struct Queue {
        std::mutex mutex;
        std::condition_variable changed;
        std::deque<Function<>> jobs;
        bool stopping = false;
        bool ended = false;

        void put(Function<> job);
        Function<> take();
    };

    std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
    std::thread thread_;
};

}  // namespace redlock::detail
