#include <redlock/redlock.hpp>
#include <redlock/testing.hpp>

// Succeeds if a lock can be taken and lost without a Redis server.
int main() {
    redlock::testing::Server server;
    const redlock::Lease lease = redlock::Client{server.url()}.mutex("package").try_acquire();
    if (!lease) return 1;
    server.expire("package");
    return lease ? 2 : 0;
}
