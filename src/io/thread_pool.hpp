#pragma once

#include "io/worker.hpp"

namespace redlock::detail {

/// Threads that start each job without waiting for another to end. There is always one more than
/// the jobs that are running, so two suffice unless jobs block. Thread-safe.
class ThreadPool {
public:
    /// With this many threads busy, further jobs wait their turn.
    static constexpr int most_threads = 1024;

    /// Starts the first thread, unless there is one. Throws `Error`.
    void prepare() const;
    /// Call `prepare` first. Once the pool has stopped, jobs are dropped.
    void post(JobPtr job) const noexcept;
    /// Waits for the jobs posted so far. A job that calls this does not wait for itself.
    void stop() const noexcept;

private:
    // Shared with the threads, and among copies.
    struct State {
        std::mutex mutex;
        std::condition_variable changed;
        std::condition_variable thread_ended;
        JobQueue jobs;
        int threads = 0;
        int busy = 0;
        bool stopping = false;
    };

    void add_thread() const;
    void work() const;

    std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace redlock::detail
