#if WITH_BOOST
#include <redlock/boost_asio.hpp>

#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
namespace net = boost::asio;
using ErrorCode = boost::system::error_code;
#else
#include <redlock/asio.hpp>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/strand.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>
namespace net = asio;
using ErrorCode = std::error_code;
#endif

#include <future>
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

#if !WITH_BOOST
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
