#include "io/thread_pool.hpp"

#include "io/os.hpp"

namespace redlock::detail {
namespace {

/// How long an idle thread stays, if there are more than two of them.
constexpr Duration idle_time = 1s;

thread_local const void* own_pool = nullptr;

}  // namespace

void ThreadPool::add_thread() const {
    start_thread("redlock-now", [pool = *this] { pool.work(); }).detach();
    ++state_->threads;
}

void ThreadPool::prepare() const {
    const std::lock_guard lock{state_->mutex};
    if (state_->threads == 0 && !state_->stopping) add_thread();
}

void ThreadPool::post(JobPtr job) const noexcept {
    std::unique_lock lock{state_->mutex};
    if (state_->threads == 0) return;
    const bool was_empty = state_->jobs.empty();
    state_->jobs.push(std::move(job));
    lock.unlock();
    if (was_empty) state_->changed.notify_one();
}

void ThreadPool::work() const {
    State& state = *state_;
    own_pool = &state;
    const auto has_news = [&state] { return state.stopping || !state.jobs.empty(); };
    std::unique_lock lock{state.mutex};
    for (;;) {
        if (state.threads - state.busy <= 2) state.changed.wait(lock, has_news);
        state.changed.wait_for(lock, idle_time, has_news);
        JobPtr job = state.jobs.pop();
        if (!job && (state.stopping || state.threads - state.busy > 2)) break;
        if (!job) continue;
        try {
            if (++state.busy == state.threads && state.threads < most_threads) add_thread();
        } catch (const std::exception&) {
            // The next job waits for a thread that is busy now.
        }
        if (!state.jobs.empty()) state.changed.notify_one();
        lock.unlock();
        std::exchange(job, nullptr)->run();
        lock.lock();
        --state.busy;
    }
    --state.threads;
    state.thread_ended.notify_all();
}

void ThreadPool::stop() const noexcept {
    State& state = *state_;
    std::unique_lock lock{state.mutex};
    state.stopping = true;
    state.changed.notify_all();
    state.thread_ended.wait(lock, [&] { return state.threads == (own_pool == &state ? 1 : 0); });
}

}  // namespace redlock::detail
