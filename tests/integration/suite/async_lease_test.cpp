// Releasing and extending without blocking, and callbacks that nothing can hold up.

#include <atomic>
#include <future>
#include <thread>

#include "integration/suite/fixtures.hpp"

namespace redlock::test {
namespace {

/// A callback, and a way to wait for what it gets.
template <class Result>
class Answer {
public:
    auto callback() const {
        return [shared = promise_](Result result) { shared->set_value(std::move(result)); };
    }
    Result get() {
        if (future_.wait_for(patience) != std::future_status::ready)
            throw std::runtime_error{"no callback"};
        return future_.get();
    }

private:
    std::shared_ptr<std::promise<Result>> promise_ = std::make_shared<std::promise<Result>>();
    std::future<Result> future_ = promise_->get_future();
};

TEST_P(EveryAcquirable, IsExtendedAndReleasedThroughCallbacks) {
    Lease lease = mine(kind).leases().acquire();
    const auto asked = Clock::now();
    Answer<std::error_code> extended;
    lease.async_extend(100s, extended.callback());
    EXPECT_EQ(extended.get(), std::error_code{});
    EXPECT_GE(lease.valid_until(), asked + 100s);

    Answer<ReleaseStatus> released;
    lease.async_release(released.callback());
    EXPECT_FALSE(lease.held());
    EXPECT_EQ(released.get(), ReleaseStatus::released);
    EXPECT_TRUE(comes_free(kind));
}

TEST_F(OneServer, ALostOrEmptyLeaseTellsItsCallbacksSo) {
    Lease lost = mine(Kind::mutex).leases().acquire();
    delete_key(Kind::mutex);
    // The second time, it has been released.
    for (const ReleaseStatus status : {ReleaseStatus::lost, ReleaseStatus::unknown}) {
        Answer<std::error_code> extended;
        lost.async_extend(1s, extended.callback());
        EXPECT_EQ(extended.get(), Errc::lost);
        Answer<ReleaseStatus> released;
        lost.async_release(released.callback());
        EXPECT_EQ(released.get(), status);
    }
    Answer<ReleaseStatus> empty;
    Lease{}.async_release(empty.callback());
    EXPECT_EQ(empty.get(), ReleaseStatus::lost);
}

TEST(AsyncLease, NoCallWaitsForAFrozenServerOrForTheEndOfItsClient) {
    Server server;
    ClientOptions options;
    options.command_timeout = 10min;  // A call that waited would outlast the test.
    Lease extended = Client{server.url(), options}.mutex("a").acquire();
    Lease dropped = Client{server.url(), options}.mutex("b").acquire();
    server.freeze();
    Answer<std::error_code> extension;
    Answer<ReleaseStatus> release;
    extended.async_extend(1h, extension.callback());
    extended.async_release(release.callback());
    dropped.async_release();
    dropped = {};
    server.thaw();
    EXPECT_EQ(extension.get(), Errc::lost);
    EXPECT_EQ(release.get(), ReleaseStatus::released);
    EXPECT_TRUE(eventually([&] { return server.lock_keys().empty(); }));
}

TEST(AsyncLease, AnOutageGivesUnavailableAndUnknown) {
    Server server;
    Lease lease = Client{server.url(), hasty()}.mutex("a").acquire();
    server.kill();
    Answer<std::error_code> extension;
    lease.async_extend(1s, extension.callback());
    EXPECT_EQ(extension.get(), Errc::unavailable);
    EXPECT_TRUE(lease.held());
    Answer<ReleaseStatus> release;
    lease.async_release(release.callback());
    EXPECT_EQ(release.get(), ReleaseStatus::unknown);
}

TEST(AsyncLease, AWaitEndsAtItsDeadlineIfAskedTo) {
    Server server;
    ClientOptions options;
    options.command_timeout = options.connect_timeout = 10min;
    const Client client{server.url(), options};
    AsyncOptions punctual;
    punctual.end_at_deadline = true;
    const auto outcome = [&](const Acquirable& lock, std::chrono::milliseconds wait) {
        Answer<AcquireResult> answer;
        const auto pending = lock.async_acquire_with(wait, answer.callback(), punctual);
        return answer.get();
    };
    EXPECT_TRUE(outcome(client.mutex("free"), 0ms).get().held());
    const Lease held = client.mutex("busy").acquire();
    EXPECT_EQ(outcome(client.mutex("busy"), 2s).get().token(), 0U);

    server.freeze();
    for (const Acquirable& lock : std::vector<Acquirable>{
             client.mutex("a"), client.semaphore("b", 2), client.multi_mutex({"c", "d"})}) {
        EXPECT_EQ(outcome(lock, 50ms).error(), Errc::unavailable);
    }
    server.thaw();
    EXPECT_TRUE(eventually([&] { return server.lock_keys() == Command{"lock:busy"}; }));
}

TEST_F(OneServer, WorkInsideAnAcquireCallbackHearsOfItsOwnLoss) {
    Answer<bool> heard;
    const auto pending = mine(Kind::mutex, renewed(short_lease))
                             .leases()
                             .async_acquire(patience, [&](AcquireResult result) {
                                 const Lease lease = result.get();
                                 Answer<bool> lost;
                                 lease.on_lost_at_once([tell = lost.callback()] { tell(true); });
                                 delete_key(Kind::mutex);
                                 heard.callback()(lost.get());
                             });
    EXPECT_TRUE(heard.get());
}

TEST_F(OneServer, LossCallbacksThatAskForItRunWhateverTheOthersDo) {
    constexpr int count = 20;
    std::atomic<int> inside{0};
    std::atomic<int> met{0};
    std::vector<Lease> leases;
    for (int index = 0; index < count; ++index) {
        leases.push_back(client.mutex(name + std::to_string(index), fixed(short_lease)).acquire());
        const auto meet_the_others = [&] {
            ++inside;
            met += eventually([&] { return inside == count; }) ? 1 : 0;
        };
        leases.back().on_lost_at_once(meet_the_others);
    }
    EXPECT_TRUE(eventually([&] { return inside == count; }));
    leases.clear();  // Each release waits for its callback.
    EXPECT_EQ(met, count);
}

TEST_F(OneServer, AnAsynchronousReleaseDoesNotWaitForALossCallback) {
    Lease lease = mine(Kind::mutex, fixed(short_lease)).leases().acquire();
    Answer<bool> started;
    std::promise<void> resume;
    lease.on_lost([tell = started.callback(), until = resume.get_future()] {
        tell(true);
        until.wait();
    });
    ASSERT_TRUE(started.get());
    Answer<ReleaseStatus> released;
    lease.async_release(released.callback(), Delivery::at_once);
    EXPECT_EQ(released.get(), ReleaseStatus::lost);
    lease = {};
    resume.set_value();
}

TEST_F(OneServer, LossCallbacksWhoseWaiterIsGoneDoNotPileUp) {
    const Lease lease = mine(Kind::mutex).leases().acquire();
    const auto witness = std::make_shared<int>();
    for (int i = 0; i < 1000; ++i)
        detail::tell_of_loss(lease.view(), std::make_shared<int>(), [witness] {});
    EXPECT_LE(witness.use_count(), 3);
}

TEST_F(OneServer, ACallbackOnAFreeThreadMayDestroyItsClient) {
    for (int round = 0; round < 20; ++round) {
        Answer<ReleaseStatus> released;
        servers.client().mutex(name).acquire().async_release(released.callback(),
                                                             Delivery::at_once);
        EXPECT_EQ(released.get(), ReleaseStatus::released);
    }
}

}  // namespace
}  // namespace redlock::test
