#include "redis/worker.hpp"

#include "redis/platform.hpp"

namespace redlock::detail {

Worker::Worker(const char* name)
    : thread_{start_thread(name, [queue = queue_] {
          while (const Function<> job = queue->take()) job();
      })} {}

Function<> Worker::Queue::take() {
    std::unique_lock lock{mutex};
    changed.wait(lock, [this] { return stopping || !jobs.empty(); });
    ended = jobs.empty();
    if (ended) return {};
    Function<> job = std::move(jobs.front());
    jobs.pop_front();
    return job;
}

void Worker::Queue::put(Function<> job) {
    const std::lock_guard lock{mutex};
    if (ended) return;
    jobs.push_back(std::move(job));
    changed.notify_one();
}

void Worker::stop(bool wait) {
    if (!thread_.joinable()) return;
    {
        const std::lock_guard lock{queue_->mutex};
        queue_->stopping = true;
    }
    queue_->changed.notify_one();
    if (!wait || thread_.get_id() == std::this_thread::get_id()) {
        thread_.detach();
    } else {
        thread_.join();
    }
}

}  // namespace redlock::detail
