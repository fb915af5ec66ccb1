// No loss passes in silence.

#include <algorithm>
#include <mutex>

#include "stage.hpp"

namespace redlock::test {
namespace {

using Forcing = Stage;

TEST_P(Forcing, OrFlushingIsToldToEveryKindOfHolderLongBeforeItsRenewal) {
    const Client operator_client = new_rival();
    const auto bystander = lock(holder, Kind::mutex, "bystander").take();
    const auto holds = hold_each_kind(holder);
    for (const Kind kind : kinds()) {
        EXPECT_TRUE(operator_client.force_release(lock(holder, kind).names().back()));
    }
    for (const Hold& hold : holds) EXPECT_TRUE(eventually([&] { return !hold.held(); }));
    EXPECT_TRUE(bystander.held());

    // Or a quorum's holder would refill the servers one by one.
    for (const Server* owner : redis->owners(key)) {
        owner->command({"SET", "lock:{stage}bystander.mutex", "being flushed"});
    }
    redis->command_on_masters({"FLUSHALL"});
    EXPECT_TRUE(eventually([&] { return !bystander.held(); }));
}

INSTANTIATE_TEST_SUITE_P(, Forcing,
                         testing::ValuesIn(settings({Topology::single, Topology::quorum,
                                                     Topology::sentinel, Topology::cluster})),
                         setting_name);

class Loss : public testing::Test {
protected:
    void lose() const { server.command({"DEL", "lock:a"}); }
    /// What the program writes to standard error.
    static std::string errors_of(const std::function<void()>& program) {
        testing::internal::CaptureStderr();
        program();
        return testing::internal::GetCapturedStderr();
    }

    const Server server;
    const Client client{server.url(), patient()};
    Mutex mutex = client.mutex("a", lasting());
};

TEST_F(Loss, ThatIsFirstFoundAtTheUnlockIsAnEvent) {
    const Events events;
    Mutex watched = Client{server.url(), events.watching(patient())}.mutex("a", lasting());
    const auto lose_under_guard = [&] {
        const std::lock_guard guard{watched};
        lose();
    };
    EXPECT_EQ(errors_of(lose_under_guard), "");
    EXPECT_EQ(events.until(EventType::released, "a"),
              (std::vector{EventType::requested, EventType::acquired, EventType::lost,
                           EventType::released}));
    EXPECT_TRUE(mentions(events.await(EventType::lost, "a").message, "\"a\" was lost"));
}

TEST_F(Loss, ThatIsHeededPrintsNothing) {
    const auto heed_in_each_way = [&] {
        Lease lease = take(mutex);
        lose();
        EXPECT_EQ(lease.release(), ReleaseStatus::lost);

        lease = take(mutex);
        client.force_release("a");
        EXPECT_TRUE(eventually([&] { return !lease.held(); }));

        std::promise<void> told;
        lease = take(mutex);
        lease.on_lost([&] { told.set_value(); });
        client.force_release("a");
        EXPECT_EQ(told.get_future().wait_for(patience), std::future_status::ready);
        lease = {};

        EXPECT_EQ(error_of([&] { with_lock(mutex, [&](const Lease&) { lose(); }); }), Errc::lost);
    };
    EXPECT_EQ(errors_of(heed_in_each_way), "");
}

TEST_F(Loss, ThatNobodyHeedsIsPrintedAtABoundedRate) {
    const auto lose_under_guard = [&] {
        const std::lock_guard guard{mutex};
        lose();
    };
    const std::string first = errors_of(lose_under_guard);
    EXPECT_TRUE(mentions(first, "redlock: the lock \"a\" was lost"));
    EXPECT_EQ(std::count(first.begin(), first.end(), '\n'), 1);

    const std::string flood = errors_of([&] {
        for (int i = 0; i < 200; ++i) lose_under_guard();
    });
    EXPECT_LT(std::count(flood.begin(), flood.end(), '\n'), 50);
}

TEST_F(Loss, AWarningGoesToStandardErrorUnlessThereIsAnObserver) {
    server.command({"CONFIG", "SET", "maxmemory-policy", "volatile-lru"});
    EXPECT_TRUE(mentions(errors_of([&] { client.ping(); }), "maxmemory-policy is volatile-lru"));
    const Events events;
    EXPECT_EQ(errors_of([&] { Client{server.url(), events.watching(patient())}.ping(); }), "");
    events.await(EventType::warning, "");
}

using WithLock = Loss;

TEST_F(WithLock, ReturnsTheResultOfWorkThatHeldTheLock) {
    const auto result = with_lock(mutex, [&](const Lease& lease) {
        EXPECT_FALSE(is_free(client.mutex("a")));
        return std::make_unique<std::uint64_t>(lease.token());
    });
    EXPECT_GT(take(mutex).token(), *result);
}

TEST_F(WithLock, PassesOnTheWorksExceptionAndReleases) {
    const auto fail = [](const Lease&) { throw std::range_error{"work"}; };
    EXPECT_THROW(with_lock(mutex, fail), std::range_error);
    EXPECT_TRUE(is_free(mutex));
}

TEST_F(WithLock, WithAWaitTellsBusyFromDone) {
    int calls = 0;
    const auto count = [&](const Lease&) { return ++calls; };
    const auto add = [&](const Lease&) { ++calls; };
    EXPECT_EQ(with_lock(mutex, 1s, count), 1);
    EXPECT_TRUE(with_lock(client.semaphore("b", 2), 1s, add));
    const Lease other = take(mutex);
    EXPECT_EQ(with_lock(mutex, 10ms, count), std::nullopt);
    EXPECT_FALSE(with_lock(mutex, 0s, add));
    EXPECT_EQ(calls, 2);
}

}  // namespace
}  // namespace redlock::test
