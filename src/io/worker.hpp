#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>

#include <utility>
#include "io/os_thread.hpp"

namespace redlock::detail {

/// Work for another thread. It carries its own place in the queue, so that posting it cannot fail
/// for lack of memory. It may be posted again once it has started to run.
class Job {
public:
    virtual void run() noexcept = 0;

protected:
    ~Job() = default;

private:
    friend class JobQueue;
    std::shared_ptr<Job> next_;
};

using JobPtr = std::shared_ptr<Job>;
/// A way to post jobs, which never throws.
using Inbox = std::function<void(JobPtr)>;

/// First in, first out. Not thread-safe.
class JobQueue {
public:
    bool empty() const { return !first_; }
    void push(JobPtr job) noexcept {
        JobPtr& tail = first_ ? last_->next_ : first_;
        last_ = job.get();
        tail = std::move(job);
    }
    /// Null if there is none.
    JobPtr pop() noexcept {
        return first_ ? std::exchange(first_, std::move(first_->next_)) : nullptr;
    }

private:
    JobPtr first_;
    Job* last_ = nullptr;
};

template <class Body>
JobPtr make_job(Body body) {
    struct Wrapper final : Job {
        explicit Wrapper(Body&& wrapped) : call{std::move(wrapped)} {}
        void run() noexcept override { call(); }
        Body call;
    };
    return std::make_shared<Wrapper>(std::move(body));
}

/// A thread that runs jobs in order. Thread-safe.
class Worker {
public:
    explicit Worker(const char* name);
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker() { stop(); }

    void post(JobPtr job) const noexcept { queue_->put(std::move(job)); }
    /// It may outlive the worker. Once that has stopped, jobs are dropped.
    Inbox inbox() const {
        return [queue = queue_](JobPtr job) { queue->put(std::move(job)); };
    }

    /// The jobs posted so far still run. One of them that calls this does not wait for the rest.
    void stop();

private:
    // Shared with the thread, which may outlive this object.
    struct Queue {
        std::mutex mutex;
        std::condition_variable changed;
        JobQueue jobs;
        bool stopping = false;
        bool ended = false;

        void put(JobPtr job) noexcept;
        JobPtr take();
    };

    std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
    OsThread thread_;
};

}  // namespace redlock::detail
