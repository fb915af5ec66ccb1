#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "integration/suite/any_lock.hpp"
#include "integration/suite/events.hpp"
#include "support/deployment.hpp"
#include "support/expectations.hpp"

namespace redlock::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// For tests that outlast a lease. It stays held through a stall of over a second.
inline constexpr std::chrono::milliseconds short_lease{2'000};

/// The default options with each `Wait`.
std::vector<LockOptions> each_wait();
/// Timeouts for a test that waits for them.
ClientOptions hasty();

inline testing::AssertionResult fails_with(Errc code, const std::function<void()>& call) {
    return fails_with(code, "", call);
}

/// Runs the test for all these kinds at once, a thread each, so that they share its waiting.
void side_by_side(const std::vector<Kind>& kinds, const std::function<void(Kind)>& test);

/// Two clients of servers that the process's tests share. Each test has names of its own, and
/// fails if it leaves a key behind.
class SuiteTest : public testing::Test {
protected:
    explicit SuiteTest(Deployment& deployment);
    void TearDown() override;

    std::string name_for(Kind kind) const { return name + to_string(kind); }
    /// A lock of the watched client, and the lock of the other client that contends with it.
    AnyLock mine(Kind kind, const LockOptions& options = {}) const;
    AnyLock theirs(Kind kind, const LockOptions& options = {}) const;
    /// The name in the events of `mine(kind)`.
    std::string event_name(Kind kind) const { return mine(kind).names().front(); }
    std::vector<Hold> hold_each(const std::vector<Kind>& kinds,
                                const LockOptions& options = {}) const;

    /// Whether the other client is refused the lock now, and whether it gets it `promptly`.
    bool is_busy(Kind kind) const { return theirs(kind).try_for(0s).token() == 0; }
    bool comes_free(Kind kind) const { return theirs(kind).try_for(promptly).token() != 0; }

    /// The keys that mention one of this test's names.
    std::vector<std::string> keys() const { return servers.lock_keys("*" + name + "*"); }
    /// Deletes the last of the lock's keys everywhere, or writes another library's lock over it.
    void delete_key(Kind kind) const;
    void take_key(Kind kind) const;

    Deployment& servers;
    const std::string name;
    const Events events;
    Client client;
    const Client other;
};

/// For what does not depend on the kind or the deployment.
class OneServer : public SuiteTest {
protected:
    OneServer() : SuiteTest{Deployment::shared(Topology::single)} {}
};

/// For tests that take time, and so go through the kinds themselves.
class EveryDeployment : public SuiteTest, public testing::WithParamInterface<Topology> {
protected:
    EveryDeployment() : SuiteTest{Deployment::shared(GetParam())} {}
};

struct Case {
    Kind kind;
    Topology topology;
};

/// Each kind on each deployment.
class EveryKind : public SuiteTest, public testing::WithParamInterface<Case> {
protected:
    explicit EveryKind(bool proxied = false)
        : SuiteTest{Deployment::shared(GetParam().topology, proxied)} {}

    const Kind kind = GetParam().kind;
};

/// Those that give leases, and those that `lock()` takes.
class EveryAcquirable : public EveryKind {};
class EveryLockable : public EveryKind {};

/// Each kind on one server and on a quorum, and some elsewhere, with a proxy before each server.
class FaultyNetwork : public EveryKind {
protected:
    FaultyNetwork() : EveryKind{true} {}
    void TearDown() override;

    /// Replaces the watched client with one that is connected to every server of the lock.
    void connect(const ClientOptions& options);
    void on_each_proxy(const std::function<void(Proxy&)>& action) const;
};

}  // namespace redlock::test
