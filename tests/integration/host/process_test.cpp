#include <pthread.h>

#include <array>
#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>

#include "faults.hpp"
#include "fixture.hpp"
#include "support/certificates.hpp"

// What a host may do to the library without being crashed by it.

namespace redlock::test {
namespace {

/// A thread that can be cancelled, and has a stack of a chosen size.
class PosixThread {
public:
    explicit PosixThread(std::function<void()> body, std::size_t stack_size = 1U << 20U)
        : body_{std::move(body)} {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, stack_size);
        pthread_attr_setguardsize(&attributes, 1U << 20U);  // Too wide for a frame to jump.
        const auto start = [](void* self) -> void* {
            static_cast<PosixThread*>(self)->body_();
            return nullptr;
        };
        EXPECT_EQ(pthread_create(&thread_, &attributes, start, this), 0);
        pthread_attr_destroy(&attributes);
    }

    void cancel() const { pthread_cancel(thread_); }
    /// Returns whether it was cancelled.
    bool join() const {
        void* result = nullptr;
        pthread_join(thread_, &result);
        return result == PTHREAD_CANCELED;
    }

private:
    std::function<void()> body_;
    pthread_t thread_{};
};

bool has_waiter(const Client& client, const char* name) {
    return eventually([&] { return !client.inspect(name).waiters.empty(); });
}

TEST(Exit, AClientThatIsReconnectingOverTlsCrashesNothing) {
    if (!tls_is_built()) GTEST_SKIP() << "built without TLS";
    Deployment& servers = Deployment::shared(Topology::tls, true);
    for (const char* lifetime : {"static", "leaked"}) {
        for (int round = 0; round < 6; ++round) {
            servers.reset();
            std::vector<std::string> words{REDLOCK_HOST_PROGRAM, lifetime, servers.urls()[0]};
            ProcessOptions options;
            if (round % 3 != 0) {
                words.emplace_back("openssl-first");
                // Once OpenSSL has cleaned up, a client can no longer free its sessions.
                options.environment = {"ASAN_OPTIONS=detect_leaks=0"};
            }
            SCOPED_TRACE(join(words, " "));
            Process program{words, options};
            ASSERT_EQ(program.read_line(), "holding");

            // Each handshake is cut once the server has answered its hello.
            Proxy& proxy = servers.proxy(0);
            proxy.filter(Flow::replies, [](const std::string&) { return false; });
            const std::size_t before = proxy.accepted();
            proxy.cut();
            ASSERT_TRUE(eventually([&] { return proxy.accepted() > before; }));
            program.close_input();
            EXPECT_EQ(program.wait(), 0);
        }
    }
}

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

using NoMemory = OnTestOs;

TEST_F(NoMemory, AWaitingCallThrowsAndAHeldLeaseGoesOn) {
    const Server server;
    const Client rival{server.url()};
    const Lease rivals = rival.mutex("taken").acquire();
    const Client client{server.url()};
    {
        const Exposure exposed{true};
        client.ping();  // Starts the client's threads, which inherit the exposure.
    }
    const Lease lease = client.mutex("held", renewed(3s)).acquire();
    auto waiter = std::async(std::launch::async, [&] { return client.mutex("taken").acquire(); });
    EXPECT_TRUE(has_waiter(rival, "taken"));

    plan_fault(Fault::no_memory, 0);  // Only the client's own threads are exposed.
    EXPECT_THROW(waiter.get(), std::bad_alloc);
    end_faults();
    EXPECT_TRUE(outlives_its_deadline(lease));
    EXPECT_FALSE(is_free(rival.mutex("held")));
}

TEST(Plugin, AThreadThatLockedEndsSafelyAfterTheUnloading) {
    const Server server;
    const Finished program =
        run({REDLOCK_HOST_PROGRAM, "unload", server.url(), REDLOCK_HOST_PLUGIN});
    EXPECT_EQ(program.status, 0) << program.output;
}

TEST(NullCallback, IsTreatedAsAnEmptyOne) {
    const Server server;
    ClientOptions options;
    options.observer = static_cast<void (*)(const Event&)>(nullptr);
    options.credentials_provider = static_cast<Credentials (*)()>(nullptr);
    const Client client{server.url(), options};
    const Mutex mutex = client.mutex("job");

    const auto refuses = [&](AcquireCallback callback) {
        return fails_with(Errc::invalid_argument, "needs a callback",
                          [&] { mutex.async_acquire(0s, std::move(callback)).detach(); });
    };
    EXPECT_TRUE(refuses(nullptr));
    EXPECT_TRUE(refuses(static_cast<void (*)(AcquireResult)>(nullptr)));
    EXPECT_TRUE(refuses(std::function<void(AcquireResult)>{}));

    std::atomic<int> losses{0};
    const Lease lease = mutex.acquire();
    const auto add_callbacks = [&](const auto& target) {
        target.on_lost(nullptr);
        target.on_lost(static_cast<void (*)()>(nullptr));
        target.on_lost(std::function<void()>{});
        target.on_lost([&] { ++losses; });
    };
    add_callbacks(lease);
    client.force_release("job");
    EXPECT_FALSE(lease.extend(1min));
    add_callbacks(lease.view());
    EXPECT_TRUE(eventually([&] { return losses == 2; }));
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

TEST(CallbackStack, HasRoomForAMegabyte) {
    const Server server;
    const Client client{server.url()};
    std::promise<bool> held;
    const auto pending = client.mutex("job").async_acquire(patience, [&](AcquireResult result) {
        std::array<volatile char, 1U << 20U> filler;
        for (volatile char& each : filler) each = 1;
        held.set_value(result.get().held());
    });
    EXPECT_TRUE(held.get_future().get());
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

TEST(OtherHiredis, IsRefusedWhenTheClientIsMade) {
    const char* library = std::getenv("REDLOCK_TEST_OTHER_HIREDIS");
    if (library == nullptr) GTEST_SKIP() << "set REDLOCK_TEST_OTHER_HIREDIS to a shared library";
    const Server server;
    const std::vector<std::string> words{REDLOCK_HOST_PROGRAM, "start", server.url()};
    EXPECT_EQ(run(words).status, 0);

    const Finished mixed = run(words, {{std::string{"LD_PRELOAD="} + library}});
    EXPECT_EQ(mixed.status, 3);
    EXPECT_TRUE(mentions(mixed.output, "build redlock with the hiredis that the program links"));
}

}  // namespace
}  // namespace redlock::test
