#include "io/worker.hpp"

#include "io/os.hpp"

namespace redlock::detail {

Worker::Worker(const char* name)
    : thread_{start_thread(name, [queue = queue_] {
          while (const JobPtr job = queue->take()) job->run();
      })} {}

JobPtr Worker::Queue::take() {
    std::unique_lock lock{mutex};
    changed.wait(lock, [this] { return stopping || !jobs.empty(); });
    ended = jobs.empty();
    return jobs.pop();
}

void Worker::Queue::put(JobPtr job) noexcept {
    const std::lock_guard lock{mutex};
    if (ended) return;
    jobs.push(std::move(job));
    changed.notify_one();
}

void Worker::stop() {
    if (!thread_.joinable()) return;
    {
        const std::lock_guard lock{queue_->mutex};
        queue_->stopping = true;
    }
    queue_->changed.notify_one();
    thread_.is_this_thread() ? thread_.detach() : thread_.join();
}

}  // namespace redlock::detail
