#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <redlock/options.hpp>

#include "redis/request.hpp"

// The call of life.lua, and its reply. Nothing here does I/O or reads a clock.

namespace redlock::detail {

/// How often a client that holds a lock checks on its master.
constexpr Duration heartbeat_interval(Duration grace) {
    return grace > 0s ? std::min<Duration>(grace / 5, 1s) : 1s;
}

/// What a master says of its present life: the time since it started, or was promoted.
struct LifeReport {
    std::string id;
    /// Changes with each forced release and each flush.
    std::string mark;
    Duration grace_left{};
    /// An earlier life is known to have ended just now, so the server is not simply new.
    bool outage = false;

    /// What acquire.lua compares the server's INFO with. This and the fields below are empty if
    /// INFO is denied.
    std::string summary;
    std::string evicted_keys;
    /// What is left of the grace that follows an eviction.
    Duration eviction_grace_left{};
    /// Empty unless the server can evict keys.
    std::string eviction_policy;
    bool nearly_full = false;

    std::int64_t offset = 0;  ///< How much the master has written, in bytes of its replication.
    std::int64_t replicas = 0;
    std::int64_t least_replica_offset = 0;
    Duration longest_replica_silence{};
    /// How many replicas it should have, or -1 if that is unknown.
    std::int64_t known_replicas = -1;
    Millis clock{};  ///< The server's Unix time.
};

/// Empty if the reply is not one of life.lua.
std::optional<LifeReport> read_life_report(const Reply& reply);

/// What the client tells the script.
struct LifeCheck {
    /// The key in which the server's life is recorded.
    std::string key;
    /// If set, this key makes a proxy send the check to the shard of that lock.
    std::string lock_key{};
    std::string known_life{};  ///< The id that the client last saw, if any.
    std::string address{};     ///< The master's address, on Sentinel and Cluster.
    bool local = false;        ///< The server is on this machine.
    bool cluster = false;
    bool recent = false;      ///< The client was using the known life a moment ago.
    bool same_link = false;   ///< The client saw that life on this very connection.
    bool open = false;        ///< The client has seen that life's grace end.
    bool no_info = false;     ///< INFO is known to be denied.
    bool uncached = false;    ///< The server lacked the script, as it does after a start.
    bool reclaiming = false;  ///< The client has been taking locks back.
    bool confirmed = false;   ///< The deciders have just named it as the master.
    bool forced = false;      ///< The client has released a lock by force.
};

/// life.lua, with a different text for each set of lock keys. A server that hides its uptime is
/// known to be new only because it lacks the script. With one text for all, the first set to load
/// it would hide that from the others.
class LifeScript {
public:
    LifeScript(const ClientOptions& options, int database);
    LifeScript(const LifeScript&) = delete;
    LifeScript& operator=(const LifeScript&) = delete;

    /// The request points into this object, and must not outlive it.
    RequestPtr request(const LifeCheck& check) const;

private:
    const Duration grace_;
    const std::string source_;
    const std::string digest_;
    const Script script_{source_, digest_};
};

/// The error of a server that is nearly full under this eviction policy. It does not name the
/// server.
Failure evicting(std::string_view policy);

}  // namespace redlock::detail
