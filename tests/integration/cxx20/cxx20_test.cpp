#include <redlock/cxx20.hpp>

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <thread>

#include "support/deployment.hpp"
#include "support/eventually.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

/// An executor whose tasks run only when the test says so.
class TaskQueue {
public:
    auto executor() {
        return [this](std::function<void()> task) {
            const std::lock_guard guard{mutex_};
            tasks_.push_back(std::move(task));
            posted_.notify_one();
        };
    }

    std::function<void()> take() {
        std::unique_lock guard{mutex_};
        if (!posted_.wait_for(guard, patience, [&] { return !tasks_.empty(); })) {
            throw std::runtime_error{"no task was posted"};
        }
        auto task = std::move(tasks_.front());
        tasks_.pop_front();
        return task;
    }

    bool empty() {
        const std::lock_guard guard{mutex_};
        return tasks_.empty();
    }

private:
    std::mutex mutex_;
    std::condition_variable posted_;
    std::deque<std::function<void()>> tasks_;
};

/// A coroutine that starts at once and frees its own frame, as early as any could.
struct Detached {
    struct promise_type {
        Detached get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };
    std::coroutine_handle<> frame;
};

struct Outcome {
    Lease lease;
    std::error_code error;
    std::thread::id thread;
};

Detached await_into(AcquireAwaitable awaitable, std::promise<Outcome> promise) {
    Outcome outcome;
    try {
        outcome.lease = co_await awaitable;
    } catch (const Error& error) {
        outcome.error = error.code();
    }
    outcome.thread = std::this_thread::get_id();
    promise.set_value(std::move(outcome));
}

/// A running `co_await`.
class Awaiting {
public:
    explicit Awaiting(const AcquireAwaitable& awaitable) {
        std::promise<Outcome> promise;
        outcome_ = promise.get_future();
        frame_ = await_into(awaitable, std::move(promise)).frame;
    }

    bool finished() const { return outcome_.wait_for(0s) == std::future_status::ready; }
    void destroy() const { frame_.destroy(); }

    Outcome outcome() {
        if (outcome_.wait_for(patience) != std::future_status::ready) {
            throw std::runtime_error{"the coroutine was not resumed"};
        }
        return outcome_.get();
    }

private:
    std::future<Outcome> outcome_;
    std::coroutine_handle<> frame_;
};

Outcome outcome_of(const std::function<Lease()>& call) {
    try {
        return {call(), {}, {}};
    } catch (const Error& error) {
        return {{}, error.code(), {}};
    }
}

class Cxx20 : public ::testing::Test {
protected:
    Cxx20() { redis.reset(); }

    bool someone_waits() const {
        return eventually([&] { return !redis.lock_keys("*queue:*").empty(); });
    }
    /// Sooner than a lease could expire, so it shows a release.
    bool nothing_is_left() const {
        return eventually([&] { return redis.lock_keys().empty(); });
    }
    /// Returns once the callbacks that were due have run.
    void drain_callbacks() const { Awaiting{co_acquire(client.mutex("marker"))}.outcome(); }

    /// Repeats a race of a grant against an interruption, moving the pause between start and
    /// interruption toward a dead heat, until each has won often. `race` says if the grant won.
    static void sweep(const std::function<bool(const std::function<void()>& pause)>& race) {
        std::chrono::nanoseconds delay = 100us;
        int grants = 0;
        int interruptions = 0;
        wait_for(
            "both ends of the race",
            [&] {
                for (int round = 0; round < 50; ++round) {
                    const bool granted = race([&] {
                        const auto end = std::chrono::steady_clock::now() + delay;
                        while (std::chrono::steady_clock::now() < end) std::this_thread::yield();
                    });
                    ++(granted ? grants : interruptions);
                    delay = granted ? delay * 3 / 4 : delay * 5 / 4 + 1us;
                }
                return grants >= 50 && interruptions >= 50;
            },
            5 * patience);
    }

    Deployment& redis = Deployment::shared(Topology::single);
    Client client = redis.client();
    Mutex mutex = client.mutex("job");
    Mutex rival = redis.client().mutex("job");
    std::stop_source stop;
    TaskQueue queue;
};

struct Ending {
    bool extended = false;
    ReleaseStatus status = ReleaseStatus::unknown;
};

Detached extend_and_release(Lease lease, TaskQueue* queue, std::promise<Ending>* ending) {
    const auto executor = queue->executor();
    const bool extended = co_await co_extend(lease, 1h);
    const ReleaseStatus status = co_await co_release(std::move(lease)).resume_on(executor);
    ending->set_value({extended, status});
}

TEST_F(Cxx20, ALeaseIsExtendedAndReleasedByAwaiting) {
    for (const bool lost : {false, true}) {
        Lease lease = mutex.acquire();
        if (lost) redis.command("lock:job", {"DEL", "lock:job"});
        std::promise<Ending> promise;
        extend_and_release(std::move(lease), &queue, &promise);
        queue.take()();
        const Ending ending = promise.get_future().get();
        EXPECT_EQ(ending.extended, !lost);
        EXPECT_EQ(ending.status, lost ? ReleaseStatus::lost : ReleaseStatus::released);
        EXPECT_TRUE(nothing_is_left());
    }
}

TEST_F(Cxx20, AwaitingAnEmptyLeaseDoesNotSuspend) {
    std::promise<Ending> promise;
    auto future = promise.get_future();
    extend_and_release({}, &queue, &promise);
    ASSERT_EQ(future.wait_for(0s), std::future_status::ready);
    EXPECT_EQ(future.get().status, ReleaseStatus::lost);
}

TEST_F(Cxx20, ALossStopsItsTokenThoughAnotherCallbackReleasesTheLease) {
    LockOptions brief;
    brief.lease = 200ms;
    brief.auto_renew = false;
    std::deque<Lease> leases;
    std::vector<std::stop_token> tokens;
    std::atomic<int> released{0};
    for (int i = 0; i < 50; ++i) {
        Lease& lease = leases.emplace_back(client.mutex(std::to_string(i), brief).acquire());
        tokens.push_back(stop_on_loss(lease));
        lease.on_lost([&] {
            lease.release();
            ++released;
        });
    }
    ASSERT_TRUE(eventually([&] { return released == 50; }));
    for (const std::stop_token& token : tokens) EXPECT_TRUE(token.stop_requested());
}

TEST_F(Cxx20, ACallbackThatBlocksDelaysNoStopAndNoStoppableWait) {
    std::promise<bool> stopped;
    const auto pending = mutex.async_acquire(patience, [&](AcquireResult) {
        LockOptions brief;
        brief.lease = 1500ms;
        const Lease lease = acquire(client.mutex("inner", brief), stop.get_token());
        const std::stop_token token = stop_on_loss(lease);
        redis.command("lock:inner", {"DEL", "lock:inner"});
        stopped.set_value(eventually([&] { return token.stop_requested(); }));
    });
    EXPECT_TRUE(stopped.get_future().get());
}

TEST_F(Cxx20, AStoppableWaitGetsTheLockOnRelease) {
    Lease held = rival.acquire();
    auto waiter = std::async(std::launch::async, [&] { return acquire(mutex, stop.get_token()); });
    EXPECT_TRUE(someone_waits());
    held.release();

    const Lease lease = waiter.get();
    stop.request_stop();
    EXPECT_TRUE(lease.held());
    EXPECT_GT(lease.token(), held.token());
}

TEST_F(Cxx20, AStoppableWaitTimesOutEmpty) {
    const Lease held = rival.acquire();
    EXPECT_FALSE(try_acquire_for(mutex, 20ms, stop.get_token()).held());
}

TEST_F(Cxx20, AStopEndsABlockingWaitWhileTheCallbackThreadIsBusy) {
    Lease held = rival.acquire();
    std::promise<void> unblock;
    const auto blocker = client.mutex("other").async_acquire(
        0s, [unblocked = unblock.get_future()](AcquireResult) { unblocked.wait(); });
    auto waiter = std::async(std::launch::async, [&] {
        return outcome_of([&] { return acquire(mutex, stop.get_token()); });
    });
    EXPECT_TRUE(someone_waits());

    stop.request_stop();
    EXPECT_EQ(waiter.wait_for(patience), std::future_status::ready);
    unblock.set_value();
    held.release();
    EXPECT_EQ(waiter.get().error, Errc::cancelled);
    EXPECT_TRUE(nothing_is_left());
}

TEST_F(Cxx20, AnEarlierStopAsksRedisForNothing) {
    stop.request_stop();
    EXPECT_EQ(outcome_of([&] { return acquire(mutex, stop.get_token()); }).error, Errc::cancelled);

    Awaiting awaiting{co_acquire(mutex, stop.get_token())};
    EXPECT_TRUE(awaiting.finished());
    const Outcome outcome = awaiting.outcome();
    EXPECT_EQ(outcome.error, Errc::cancelled);
    EXPECT_EQ(outcome.thread, std::this_thread::get_id());
    EXPECT_TRUE(redis.server(0).keys().empty());
}

TEST_F(Cxx20, ErrorsReachBothKindsOfWait) {
    const Lease permit = redis.client().semaphore("seats", 2).acquire();
    const Semaphore seats = client.semaphore("seats", 3);
    EXPECT_EQ(outcome_of([&] { return acquire(seats, stop.get_token()); }).error, Errc::conflict);
    EXPECT_EQ(Awaiting{co_acquire(seats)}.outcome().error, Errc::conflict);
}

TEST_F(Cxx20, ALossStopsTheLeasesToken) {
    const Lease lease = mutex.acquire();
    const std::stop_token token = stop_on_loss(lease);
    drain_callbacks();
    EXPECT_FALSE(token.stop_requested());

    redis.command("lock:job", {"DEL", "lock:job"});
    EXPECT_FALSE(lease.extend(60s));
    EXPECT_TRUE(stop_on_loss(lease).stop_requested());
    EXPECT_TRUE(eventually([&] { return token.stop_requested(); }));
}

TEST_F(Cxx20, AReleaseDoesNotStopTheLeasesToken) {
    mutex.lock();
    const std::stop_token token = stop_on_loss(mutex.lease());
    mutex.unlock();
    drain_callbacks();
    EXPECT_FALSE(token.stop_requested());
    EXPECT_TRUE(stop_on_loss(mutex.lease()).stop_requested());
}

TEST_F(Cxx20, AwaitingResumesOnTheCallbackThreadAfterARelease) {
    Lease held = rival.acquire();
    Awaiting awaiting{co_acquire(mutex)};
    EXPECT_TRUE(someone_waits());
    EXPECT_FALSE(awaiting.finished());
    held.release();

    const Outcome outcome = awaiting.outcome();
    EXPECT_TRUE(outcome.lease.held());
    EXPECT_NE(outcome.thread, std::this_thread::get_id());
}

TEST_F(Cxx20, AwaitingTimesOutEmpty) {
    const Lease held = rival.acquire();
    const Outcome outcome = Awaiting{co_try_acquire_for(mutex, 20ms)}.outcome();
    EXPECT_FALSE(outcome.lease.held());
    EXPECT_FALSE(outcome.error);
}

TEST_F(Cxx20, ReadersCanBeAwaited) {
    const Acquirable readers = client.shared_mutex("book").readers();
    const Outcome first = Awaiting{co_acquire(readers)}.outcome();
    const Outcome second = Awaiting{co_acquire(readers)}.outcome();
    EXPECT_TRUE(first.lease.held() && second.lease.held());
}

TEST_F(Cxx20, TheExecutorResumesAfterAGrantAndAfterAStop) {
    Awaiting granted{co_acquire(mutex).resume_on(queue.executor())};
    const auto task = queue.take();
    EXPECT_FALSE(granted.finished());
    task();
    const Outcome first = granted.outcome();
    EXPECT_TRUE(first.lease.held());
    EXPECT_EQ(first.thread, std::this_thread::get_id());

    Awaiting stopped{co_acquire(rival, stop.get_token()).resume_on(queue.executor())};
    stop.request_stop();
    queue.take()();
    const Outcome second = stopped.outcome();
    EXPECT_EQ(second.error, Errc::cancelled);
    EXPECT_EQ(second.thread, std::this_thread::get_id());
}

TEST_F(Cxx20, AnExecutorMayRunTheTaskOnTheSpot) {
    const auto on_the_spot = [](const std::function<void()>& task) { task(); };
    EXPECT_TRUE(Awaiting{co_acquire(mutex).resume_on(on_the_spot)}.outcome().lease.held());
}

TEST_F(Cxx20, AnExecutorThatDropsTheTaskReleasesTheLock) {
    const Awaiting awaiting{co_acquire(mutex).resume_on(queue.executor())};
    queue.take();
    EXPECT_TRUE(nothing_is_left());
    awaiting.destroy();
}

TEST_F(Cxx20, DestroyingASuspendedCoroutineEndsItsWait) {
    const Lease held = rival.acquire();
    const Awaiting awaiting{co_acquire(mutex).resume_on(queue.executor())};
    EXPECT_TRUE(someone_waits());
    awaiting.destroy();

    EXPECT_TRUE(eventually([&] { return redis.lock_keys().size() == 1; }));
    drain_callbacks();
    EXPECT_TRUE(queue.empty());
}

TEST_F(Cxx20, ATaskForADestroyedCoroutineOnlyReleasesTheLock) {
    const Awaiting awaiting{co_acquire(mutex).resume_on(queue.executor())};
    const auto task = queue.take();
    awaiting.destroy();
    task();
    EXPECT_TRUE(nothing_is_left());
}

// Temporaries of a co_await expression are where g++ 12 destroys things twice.
Detached await_temporaries(Client client, std::shared_ptr<TaskQueue> queue, bool& held) {
    const auto executor = [queue](std::function<void()> task) {
        queue->executor()(std::move(task));
    };
    const std::stop_source stop;
    const Lease lease =
        co_await co_try_acquire_for(client.mutex("job"), 10s, stop.get_token()).resume_on(executor);
    held = lease.held();
}

TEST_F(Cxx20, TemporariesOfTheExpressionAreDestroyedOnce) {
    const auto shared_queue = std::make_shared<TaskQueue>();
    bool held = false;
    await_temporaries(client, shared_queue, held);
    shared_queue->take()();
    drain_callbacks();
    EXPECT_TRUE(held);
    EXPECT_EQ(shared_queue.use_count(), 1);
}

// A pool grants without a round trip, so the callback is due before the coroutine has suspended.
TEST_F(Cxx20, CompletionRacesSuspension) {
    const LockPool pool = client.pool();
    const Mutex warm = pool.mutex("job");
    for (int round = 0; round < 2000; ++round) {
        ASSERT_TRUE(Awaiting{co_acquire(warm, stop.get_token())}.outcome().lease.held());
    }
}

TEST_F(Cxx20, CompletionRacesAStopOfACoroutine) {
    sweep([&](const auto& pause) {
        std::stop_source source;
        Awaiting awaiting{co_acquire(mutex, source.get_token())};
        pause();
        source.request_stop();
        const Outcome outcome = awaiting.outcome();
        EXPECT_NE(outcome.lease.held(), outcome.error == Errc::cancelled);
        return outcome.lease.held();
    });
    EXPECT_TRUE(nothing_is_left());
}

TEST_F(Cxx20, CompletionRacesAStopOfABlockingWait) {
    sweep([&](const auto& pause) {
        Outcome outcome;
        {
            const std::jthread stopped_on_exit{[&](const std::stop_token& token) {
                outcome = outcome_of([&] { return acquire(mutex, token); });
            }};
            pause();
        }
        EXPECT_NE(outcome.lease.held(), outcome.error == Errc::cancelled);
        return outcome.lease.held();
    });
    EXPECT_TRUE(nothing_is_left());
}

TEST_F(Cxx20, CompletionRacesTheEndOfTheCoroutineAndItsExecutor) {
    sweep([&](const auto& pause) {
        const auto short_lived = std::make_unique<TaskQueue>();
        const Awaiting awaiting{co_acquire(mutex).resume_on(short_lived->executor())};
        pause();
        awaiting.destroy();
        return !short_lived->empty();
    });
    EXPECT_TRUE(nothing_is_left());
}

}  // namespace
}  // namespace redlock::test
