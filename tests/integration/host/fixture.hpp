#pragma once

#include <atomic>
#include <memory>

#include "support/expectations.hpp"
#include "test_os.hpp"

namespace redlock::test {

inline detail::Endpoint endpoint_of(const Server& server, const std::string& host = "127.0.0.1") {
    return {host, static_cast<std::uint16_t>(server.port())};
}

inline bool has_waiter(const Client& client, const char* name) {
    return eventually([&] { return !client.inspect(name).waiters.empty(); });
}

/// Whether the lease is still held after the deadline that it has now.
inline bool outlives_its_deadline(const Lease& lease) {
    const auto deadline = lease.valid_until();
    return eventually([&] { return std::chrono::steady_clock::now() > deadline; }) && lease.held();
}

/// For tests that make up host names or faults.
class OnTestOs : public testing::Test {
protected:
    ~OnTestOs() override { os.forget_names(); }

    /// Counts the events of one type that clients made from `options` report.
    std::shared_ptr<std::atomic<int>> count_events(EventType type) {
        auto count = std::make_shared<std::atomic<int>>(0);
        options.observer = [count, type](const Event& event) { *count += event.type == type; };
        return count;
    }

    TestOs& os = TestOs::get();
    ClientOptions options = Deployment::client_options();
};

}  // namespace redlock::test
