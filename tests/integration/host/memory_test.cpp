#include <future>

#include "faults.hpp"
#include "fixture.hpp"

// An allocation that fails on the client's own threads.

namespace redlock::test {
namespace {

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

}  // namespace
}  // namespace redlock::test
