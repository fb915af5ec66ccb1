#if WITH_BOOST
#include <redlock/boost_asio.hpp>

#include <boost/asio.hpp>
namespace net = boost::asio;
using ErrorCode = boost::system::error_code;
#else
#include <redlock/asio.hpp>

#include <asio.hpp>
namespace net = asio;
using ErrorCode = std::error_code;
#endif

#include <array>
#include <future>
#include <set>
#include <thread>

#include "support/expectations.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

/// With timeouts so long that a call which waited for a frozen server would fail the test.
ClientOptions never_timing_out() {
    ClientOptions options;
    options.command_timeout = options.connect_timeout = 10min;
    return options;
}

class Asio : public ::testing::Test {
protected:
    void TearDown() override { server.thaw(); }

    template <class Handler>
    auto on_loop(Handler handler) {
        return net::bind_executor(loop.get_executor(), std::move(handler));
    }
    /// Runs the loop until it is out of work.
    void finish() {
        loop.restart();
        loop.run_for(patience);
        ASSERT_TRUE(loop.stopped());
    }
    Lease acquired(const Acquirable& lock) {
        Lease result;
        async_acquire(lock, patience,
                      on_loop([&](ErrorCode, Lease lease) { result = std::move(lease); }));
        finish();
        return result;
    }
    bool comes_free() const { return other.mutex("a").try_acquire_for(10s).held(); }
    bool has_waiter() const { return !other.inspect("a").waiters.empty(); }

    Server server;
    const Client client{server.url(), never_timing_out()};
    const Client other{server.url(), never_timing_out()};
    const Mutex mutex = client.mutex("a");
    net::io_context loop;
};

net::awaitable<void> use_a_lease(Mutex mutex, ReleaseStatus* status) {
    const auto thread = std::this_thread::get_id();
    Lease lease = co_await async_acquire(mutex, 2s, net::use_awaitable);
    EXPECT_TRUE(lease.held());
    const Lease second = co_await async_acquire(mutex, 0s, net::use_awaitable);
    EXPECT_EQ(second.token(), 0U);
    co_await async_extend(lease, 1h, net::use_awaitable);
    EXPECT_GT(lease.valid_until(), std::chrono::steady_clock::now() + 50min);
    *status = co_await async_release(std::move(lease), net::use_awaitable);
    EXPECT_EQ(std::this_thread::get_id(), thread);
}

TEST_F(Asio, ACoroutineAcquiresExtendsAndReleasesOnItsOwnThread) {
    auto status = ReleaseStatus::unknown;
    net::co_spawn(loop, use_a_lease(mutex, &status), [](auto error) { EXPECT_FALSE(error); });
    finish();
    EXPECT_EQ(status, ReleaseStatus::released);
    EXPECT_TRUE(is_free(other.mutex("a")));
}

TEST_F(Asio, FuturesWorkForEveryKindThatGivesLeases) {
    const std::vector<Acquirable> locks{mutex,
                                        client.shared_mutex("b").readers(),
                                        client.semaphore("c", 2),
                                        client.multi_mutex({"d", "e"}),
                                        client.once_per_period("f", 24h),
                                        client.pool().mutex("g")};
    for (const Acquirable& lock : locks) {
        Lease lease = async_acquire(lock, patience, net::use_future).get();
        EXPECT_TRUE(lease.held());
        EXPECT_EQ(async_release(std::move(lease), net::use_future).get(), ReleaseStatus::released);
    }
}

TEST_F(Asio, AMoveOnlyHandlerRunsOnItsStrandAndNeverFromWithinTheCall) {
    const auto strand = net::make_strand(loop);
    int calls = 0;
    // An empty lease has its result at once.
    async_release(Lease{}, net::bind_executor(
                               strand, [&, owned = std::make_unique<int>()](ReleaseStatus status) {
                                   EXPECT_TRUE(strand.running_in_this_thread());
                                   EXPECT_EQ(status, ReleaseStatus::lost);
                                   ++calls;
                               }));
    EXPECT_EQ(calls, 0);
    finish();
    EXPECT_EQ(calls, 1);
}

TEST_F(Asio, AJobWhoseLoopEndsBeforeItsHandlerRunsIsStillToDo) {
    {
        net::io_context doomed;
        async_acquire(client.once_for("job", 1h), patience,
                      net::bind_executor(doomed, [](ErrorCode, Lease) { FAIL(); }));
        ASSERT_TRUE(eventually([&] { return !client.inspect("job").holders.empty(); }));
    }
    EXPECT_TRUE(other.once_for("job", 1h).try_acquire_for(patience).held());
}

TEST_F(Asio, AWaitKeepsTheLoopRunning) {
    auto held = other.mutex("a").acquire();
    Lease result;
    async_acquire(mutex, patience,
                  on_loop([&](ErrorCode, Lease lease) { result = std::move(lease); }));
    ASSERT_TRUE(eventually([&] { return has_waiter(); }));
    loop.poll();
    EXPECT_FALSE(loop.stopped());
    held.release();
    finish();
    EXPECT_TRUE(result.held());
}

TEST_F(Asio, ErrorsReachTheHandlerAsCodes) {
    const Lease lease = acquired(mutex);
    std::vector<ErrorCode> errors;
    const auto note = on_loop([&](ErrorCode error, auto&&...) { errors.push_back(error); });
    async_extend(lease, 0s, note);
    finish();
    server.command({"DEL", "lock:a"});
    async_extend(lease, 1s, note);
    finish();
    client.close();
    async_acquire(mutex, 1s, note);
    finish();
    ASSERT_EQ(errors.size(), 3U);
    EXPECT_TRUE(errors[0] == Errc::invalid_argument) << errors[0];
    EXPECT_TRUE(errors[1] == Errc::lost) << errors[1];
    EXPECT_TRUE(errors[2] == Errc::cancelled) << errors[2];
}

TEST_F(Asio, NothingWaitsForAFrozenServerAndAWaitEndsAtItsDeadline) {
    Lease dropped = acquired(client.mutex("b"));
    Lease released = acquired(mutex);
    const LeaseView view = released.view();
    server.freeze();
    ErrorCode error;
    async_acquire(client.mutex("c"), 100ms, on_loop([&](ErrorCode why, Lease) { error = why; }));
    finish();
    EXPECT_TRUE(error == Errc::unavailable) << error;

    dropped = {};
    auto status = ReleaseStatus::unknown;
    async_extend(released, 1h, on_loop([](ErrorCode) {}));
    async_release(std::move(released), on_loop([&](ReleaseStatus result) { status = result; }));
    EXPECT_FALSE(view.held());
    server.thaw();
    finish();
    EXPECT_EQ(status, ReleaseStatus::released);
    EXPECT_TRUE(eventually([&] { return server.lock_keys().empty(); }));
}

TEST_F(Asio, ALossIsHeardWhileAnOrdinaryCallbackBlocks) {
    std::promise<void> resume;
    client.mutex("b")
        .async_acquire(patience, [until = resume.get_future()](AcquireResult) { until.wait(); })
        .detach();
    const Lease lease = acquired(client.mutex("a", renewed(1500ms)));
    std::optional<ErrorCode> result;
    async_wait_lost(lease.view(), on_loop([&](ErrorCode error) { result = error; }));
    server.command({"DEL", "lock:a"});
    finish();
    resume.set_value();
    EXPECT_EQ(result, ErrorCode{});
}

TEST_F(Asio, AReleaseEndsTheWaitForALoss) {
    Lease lease = acquired(mutex);
    int aborted = 0;
    const auto count =
        on_loop([&](ErrorCode error) { aborted += error == net::error::operation_aborted; });
    async_wait_lost(lease.view(), count);
    lease.release();
    async_wait_lost(lease.view(), count);
    async_wait_lost(LeaseView{}, count);
    finish();
    EXPECT_EQ(aborted, 3);
}

TEST_F(Asio, ALoopThatIsDestroyedDestroysItsHandlersAndEndsTheirWaits) {
    Lease held = other.mutex("a").acquire();
    const Lease watched = acquired(client.mutex("b"));
    const auto witness = std::make_shared<int>();
    {
        net::io_context doomed;
        const auto never =
            net::bind_executor(doomed.get_executor(), [witness](auto&&...) { ADD_FAILURE(); });
        async_acquire(mutex, 1h, never);
        async_wait_lost(watched.view(), never);
        async_acquire(client.mutex("c"), 1h, never);
        ASSERT_TRUE(eventually([&] { return has_waiter(); }));
    }
    EXPECT_EQ(witness.use_count(), 1);
    EXPECT_TRUE(eventually([&] { return !has_waiter(); }));
    EXPECT_TRUE(other.mutex("c").try_acquire_for(10s).held());
}

TEST_F(Asio, LoopsMayBeDestroyedWhileResultsArrive) {
    for (int round = 0; round < 300; ++round) {
        net::io_context doomed;
        async_acquire(mutex, patience,
                      net::bind_executor(net::make_strand(doomed), [](ErrorCode, Lease) {}));
        std::this_thread::sleep_for(round * 1us);
    }
    EXPECT_TRUE(comes_free());
}

/// The names of the threads that have used something. Thread-safe.
class Threads {
public:
    void note() {
        std::array<char, 16> name{};
        pthread_getname_np(pthread_self(), name.data(), name.size());
        const std::lock_guard lock{mutex_};
        names_.insert(name.data());
    }
    bool has(const std::string& name) {
        const std::lock_guard lock{mutex_};
        return names_.count(name) > 0;
    }

private:
    std::mutex mutex_;
    std::set<std::string> names_;
};

template <class T>
struct NotingAllocator {
    using value_type = T;
    explicit NotingAllocator(Threads* noted) : threads{noted} {}
    template <class U>
    NotingAllocator(const NotingAllocator<U>& other) : threads{other.threads} {}

    T* allocate(std::size_t count) {
        threads->note();
        return std::allocator<T>{}.allocate(count);
    }
    void deallocate(T* memory, std::size_t count) { std::allocator<T>{}.deallocate(memory, count); }
    bool operator==(const NotingAllocator&) const = default;

    Threads* threads;
};

struct NotingHandler {
    using allocator_type = NotingAllocator<void>;
    ~NotingHandler() { destroyers->note(); }
    [[nodiscard]] allocator_type get_allocator() const { return allocator_type{posters}; }
    void operator()(ErrorCode /*error*/, const Lease& lease) const { EXPECT_TRUE(lease.held()); }

    Threads* posters;
    Threads* destroyers;
};

TEST_F(Asio, TheIoThreadPostsAResultButDestroysNoCopyOfTheHandler) {
    Threads posters;
    Threads destroyers;
    server.freeze();
    async_acquire(mutex, patience, on_loop(NotingHandler{&posters, &destroyers}));
    server.thaw();
    finish();
    EXPECT_TRUE(posters.has("redlock-io"));
    EXPECT_FALSE(posters.has("redlock-now"));
    EXPECT_FALSE(destroyers.has("redlock-io"));
}

TEST_F(Asio, AClientWhoseLastOwnerIsAResultEnds) {
    const std::string before = server.info("connected_clients");
    Lease lease = Client{server.url(), never_timing_out()}.mutex("a").acquire();
    server.freeze();
    auto status = ReleaseStatus::unknown;
    async_release(std::move(lease), on_loop([&](ReleaseStatus result) { status = result; }));
    server.thaw();
    finish();
    EXPECT_EQ(status, ReleaseStatus::released);
    EXPECT_TRUE(eventually([&] { return server.info("connected_clients") == before; }));
}

TEST_F(Asio, APlainCallbackAndDetachedRunOnTheSystemExecutor) {
    std::promise<Lease> granted;
    auto lease = granted.get_future();
    async_acquire(mutex, patience, [done = std::move(granted)](ErrorCode, Lease result) mutable {
        done.set_value(std::move(result));
    });
    Lease held = lease.get();
    EXPECT_TRUE(held.held());
    async_release(std::move(held), net::detached);
    EXPECT_TRUE(comes_free());

    // An empty lease has its result at once.
    std::promise<std::thread::id> ran;
    auto thread = ran.get_future();
    async_release(Lease{}, [done = std::move(ran)](ReleaseStatus) mutable {
        done.set_value(std::this_thread::get_id());
    });
    EXPECT_NE(thread.get(), std::this_thread::get_id());
}

TEST_F(Asio, AStandardErrorCodeStillComparesWithErrc) {
    const std::error_code lost = Errc::lost;
    EXPECT_TRUE(lost == Errc::lost);
    EXPECT_TRUE(lost != Errc::cancelled);
    EXPECT_TRUE(ErrorCode{} != Errc::lost);
}

#if (WITH_BOOST ? BOOST_ASIO_VERSION : ASIO_VERSION) >= 102600
using AnyHandler = net::any_completion_handler<void(ErrorCode, Lease)>;

TEST_F(Asio, AnAnyCompletionHandlerRunsOnItsExecutor) {
    const auto strand = net::make_strand(loop);
    int held = 0;
    const auto count = [&](const auto& executor) {
        return AnyHandler{net::bind_executor(executor, [&](ErrorCode, Lease lease) {
            EXPECT_TRUE(strand.running_in_this_thread());
            held += lease.held();
        })};
    };
    async_acquire(mutex, patience, count(strand));
    async_acquire(mutex, patience, count(net::any_io_executor{strand}));
    // A type that the library cannot guess.
    async_acquire(mutex, patience, count(net::make_strand(strand)));
    finish();
    EXPECT_EQ(held, 3);
}

TEST_F(Asio, ALoopThatIsDestroyedDestroysAnAnyCompletionHandler) {
    const Lease held = other.mutex("a").acquire();
    const auto witness = std::make_shared<int>();
    {
        net::io_context doomed;
        const auto never = [witness](ErrorCode, Lease) { ADD_FAILURE(); };
        async_acquire(mutex, 1h, AnyHandler{net::bind_executor(doomed, never)});
        async_acquire(mutex, 1h, AnyHandler{net::bind_executor(net::make_strand(doomed), never)});
    }
    EXPECT_EQ(witness.use_count(), 1);
}
#endif

#ifdef REDLOCK_ASIO_TIMED_TOKENS
net::awaitable<void> wait_with_timers(Mutex busy, Mutex free, int* aborted) {
    const auto note = [aborted](const auto& result) {
        *aborted += std::get<0>(result) == net::error::operation_aborted;
    };
    const auto tuple = net::as_tuple(net::use_awaitable);
    note(co_await async_acquire(busy, 1h, net::cancel_after(10ms, tuple)));
    note(co_await async_acquire(busy, 1h, net::cancel_after(10ms, net::as_tuple)));
    note(co_await async_acquire(busy, 1h, net::cancel_at(std::chrono::steady_clock::now(), tuple)));
    note(co_await async_acquire(busy, 1h, net::cancel_after(1h, net::cancel_after(10ms, tuple))));
    net::steady_timer timer{co_await net::this_coro::executor};
    note(co_await async_acquire(busy, 1h,
                                net::as_tuple(net::cancel_after(timer, 10ms, net::use_awaitable))));

    Lease lease = co_await async_acquire(free, 1h, net::cancel_after(1h));
    note(co_await async_wait_lost(lease.view(), net::cancel_after(10ms, tuple)));
    co_await async_extend(lease, 1h, net::cancel_at(std::chrono::steady_clock::now() + 1h));
    const auto status = co_await async_release(std::move(lease), net::cancel_after(1h));
    EXPECT_EQ(status, ReleaseStatus::released);
}

TEST_F(Asio, CancelAfterEndsACoroutinesWait) {
    const Lease held = other.mutex("a").acquire();
    int aborted = 0;
    net::co_spawn(loop, wait_with_timers(mutex, client.mutex("b"), &aborted),
                  [](auto error) { EXPECT_FALSE(error); });
    finish();
    EXPECT_EQ(aborted, 6);
}

TEST_F(Asio, CancelAfterNeedsNoLoop) {
    for (int round = 0; round < 100; ++round) {
        Lease held = async_acquire(mutex, 1h, net::cancel_after(1h, net::use_future)).get();
        ASSERT_TRUE(held.held());
        std::promise<ErrorCode> ended;
        auto error = ended.get_future();
        auto tell = [done = std::move(ended)](ErrorCode why, Lease) mutable {
            done.set_value(why);
        };
        async_acquire(mutex, patience, net::cancel_after(round * 1us, std::move(tell)));
        ASSERT_EQ(error.get(), net::error::operation_aborted);
        held.release();
    }
}

TEST_F(Asio, ALoopThatIsDestroyedTakesTheTimerOfCancelAfterWithIt) {
    const Lease held = other.mutex("a").acquire();
    const auto witness = std::make_shared<int>();
    {
        net::io_context doomed;
        const auto never = net::bind_executor(doomed, [witness](auto&&...) { ADD_FAILURE(); });
        async_acquire(mutex, 1h, net::cancel_after(1h, never));
        async_acquire(mutex, 1h, net::cancel_after(1h, AnyHandler{never}));
    }
    EXPECT_EQ(witness.use_count(), 1);
}
#endif

#ifdef REDLOCK_ASIO_CANCELS
TEST_F(Asio, ACancellationSlotEndsEachOperation) {
    Lease held = other.mutex("a").acquire();
    Lease lease = acquired(client.mutex("b"));
    std::array<net::cancellation_signal, 4> signals;
    int aborted = 0;
    const auto counted = [&](std::size_t index) {
        return net::bind_cancellation_slot(signals.at(index).slot(),
                                           on_loop([&](ErrorCode error, auto&&...) {
                                               aborted += error == net::error::operation_aborted;
                                           }));
    };
    async_acquire(mutex, 1h, counted(0));
    async_wait_lost(lease.view(), counted(1));
    ASSERT_TRUE(eventually([&] { return has_waiter(); }));
    server.freeze();
    async_extend(lease, 1h, counted(2));

    // An extension that was sent cannot be undone, so it ignores a total cancellation.
    for (auto& signal : signals) signal.emit(net::cancellation_type::total);
    ASSERT_TRUE(eventually([&] { return loop.restart(), loop.poll(), aborted == 2; }));
    signals[2].emit(net::cancellation_type::terminal);
    auto status = ReleaseStatus::released;
    async_release(std::move(lease),
                  net::bind_cancellation_slot(
                      signals[3].slot(), on_loop([&](ReleaseStatus result) { status = result; })));
    signals[3].emit(net::cancellation_type::terminal);
    finish();
    EXPECT_EQ(aborted, 3);
    EXPECT_EQ(status, ReleaseStatus::unknown);
    EXPECT_FALSE(signals[0].slot().has_handler());

    server.thaw();
    EXPECT_TRUE(eventually([&] { return server.lock_keys() == Command{"lock:a"}; }));
}
#endif

}  // namespace
}  // namespace redlock::test
