#include <mutex>
#include <thread>

#include "fixture.hpp"
#include "posix_thread.hpp"
#include "support/certificates.hpp"

// The host's threads: cancelled in a wait, short of stack, or ending with a lock.

namespace redlock::test {
namespace {

class Cancel : public testing::Test {
protected:
    void SetUp() override {
        if (REDLOCK_TEST_TSAN != 0)
            GTEST_SKIP() << "TSan misses the locks of a thread once cancelled";
    }
};

#ifdef __GLIBC__
TEST_F(Cancel, AWaitingThreadEndsAndLeavesNothingBehind) {
    const Server server;
    const Client client{server.url()};
    const Client rival{server.url()};
    Mutex mutex = client.mutex("job");
    MultiMutex both = client.multi_mutex({"first", "job"});
    const std::vector<std::function<void()>> waits{
        [&] { mutex.lock(); }, [&] { static_cast<void>(mutex.try_acquire_for(1h)); },
        [&] { both.lock(); }};
    for (const auto& wait : waits) {
        Lease held = rival.mutex("job").acquire();
        const PosixThread waiter{wait};
        EXPECT_TRUE(has_waiter(rival, "job"));
        waiter.cancel();
        EXPECT_TRUE(waiter.join());
        EXPECT_TRUE(eventually([&] { return server.lock_keys().size() == 1; }));
        held.release();
        EXPECT_TRUE(is_free(both));
        EXPECT_TRUE(server.lock_keys().empty());
    }
}
#else
TEST_F(Cancel, AWaitingThreadFinishesItsCallFirst) {
    const Server server;
    const Client client{server.url()};
    const Client rival{server.url()};
    Lease held = rival.mutex("job").acquire();
    ReleaseStatus status = ReleaseStatus::lost;
    const PosixThread waiter{[&] {
        status = client.mutex("job").acquire().release();
        pthread_testcancel();
    }};
    EXPECT_TRUE(has_waiter(rival, "job"));
    waiter.cancel();
    held.release();
    EXPECT_TRUE(waiter.join());
    EXPECT_EQ(status, ReleaseStatus::released);
}
#endif

TEST_F(Cancel, AGrantThatCrossesItIsReleased) {
    const Server server;
    const Client client{server.url()};
    const Client rival{server.url()};
    const Mutex mutex = client.mutex("job", renewed(1h));
    for (int round = 0; round < 30; ++round) {
        Lease held = rival.mutex("job").try_acquire_for(patience);
        ASSERT_TRUE(held);
        const PosixThread waiter{[&] { static_cast<void>(mutex.acquire()); }};
        if (round % 3 != 0) {
            EXPECT_TRUE(has_waiter(rival, "job"));
        }
        if (round % 2 == 0) waiter.cancel();
        held.release();
        waiter.cancel();
        waiter.join();
    }
    EXPECT_TRUE(eventually([&] { return server.lock_keys().empty(); }));
}

TEST(SmallStack, IsEnoughForAWholeClient) {
    // The address sanitizer's padded frames fit too. The thread sanitizer enlarges the stack.
    constexpr std::size_t stack_size = std::size_t{48} * 1024;
    for (const Topology topology : {Topology::single, Topology::quorum, Topology::tls}) {
        if (topology == Topology::tls && !tls_is_built()) continue;
        Deployment& servers = Deployment::shared(topology);
        servers.reset();
        const auto use = [&] {
            const Client client = servers.client();
            Lease lease = client.mutex("job").acquire();
            EXPECT_TRUE(lease.extend(1min));
            EXPECT_FALSE(servers.client().mutex("job").try_acquire_for(20ms).held());
            EXPECT_EQ(lease.release(), ReleaseStatus::released);
        };
        PosixThread{use, stack_size}.join();
    }
}

TEST(ThreadEnd, AThreadLocalGuardStillUnlocks) {
    const Server server;
    const Client client{server.url()};
    Mutex mutex = client.mutex("job", renewed(1h));
    // The library asks to hear of a thread's end before the C++ runtime does.
    std::thread{[&] { const std::lock_guard first_use{mutex}; }}.join();
    std::thread{[&] { thread_local const std::lock_guard guard{mutex}; }}.join();
    EXPECT_TRUE(eventually([&] { return server.lock_keys().empty(); }));
}

}  // namespace
}  // namespace redlock::test
