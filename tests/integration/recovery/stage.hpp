#pragma once

#include <memory>
#include <string>
#include <vector>

#include "integration/deployment/exercise.hpp"
#include "integration/suite/any_lock.hpp"
#include "integration/suite/events.hpp"
#include "support/leash.hpp"

namespace redlock::test {

struct Setting {
    Topology topology;
    /// Clients have only the least ACL of release 1.1, which lacks INFO and channels.
    bool least_acl = false;
};

std::string setting_name(const testing::TestParamInfo<Setting>& info);
/// Each of these with every right, and with the least ACL.
std::vector<Setting> settings(const std::vector<Topology>& topologies);

/// No test lasts until such a lease is renewed, so only recovery can have kept it, or ended it.
LockOptions lasting();

/// Servers of the test's own behind proxies, and clients with the default grace and restart guard.
/// All names are on one master, that of `key`.
class Stage : public testing::TestWithParam<Setting> {
protected:
    Stage();
    ~Stage() override;

    static inline const std::string key = "lock:{stage}";

    /// Clients with different users can be shut out one at a time.
    ClientOptions options_of(const std::string& user) const;
    Client client(const ClientOptions& options) const;
    Client new_rival() const { return client(options_of("rival")); }

    static AnyLock lock(const Client& client, Kind kind, const std::string& part = "held",
                        const LockOptions& options = lasting());
    static std::vector<Hold> hold_each_kind(const Client& client, const std::string& part = "held",
                                            const LockOptions& options = lasting());
    /// Waits until a master that may have forgotten the holds has its grace, which `rival` starts.
    std::future<void> ask_first(const Client& rival) const;
    /// Waits out any grace. Then the holds must stand, and pass on with higher tokens once
    /// released.
    void expect_kept(std::vector<Hold>& holds, const Client& rival) const;

    void restart_owners() const;
    /// Promotes the replica after the master has died with what it had not yet passed on.
    void crash_and_fail_over(Server& master) const;

    const std::unique_ptr<Deployment> redis;
    const Events events;
    const Leash leash;
    const Client holder;
};

}  // namespace redlock::test
