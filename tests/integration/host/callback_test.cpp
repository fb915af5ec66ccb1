#include <array>
#include <future>

#include "fixture.hpp"

// Callbacks that are null, or that need a large stack.

namespace redlock::test {
namespace {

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

}  // namespace
}  // namespace redlock::test
