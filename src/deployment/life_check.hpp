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
    /// It changes with each forced release and each flush.
    std::string mark;
    Duration grace_left{};
    /// An earlier life is known to have ended just now, so the server is not simply new.
    bool outage = false;

    /// For an acquire to compare the server with. Empty if INFO is denied, as is all below.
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
};

/// Empty if the reply is not one of life.lua.
std::optional<LifeReport> read_life_report(const Reply& reply);

/// What the client tells the script.
struct LifeCheck {
    /// The record's key.
    std::string key;
    /// If set, it leads a proxy to the shard of this lock.
    std::string lock_key{};
    std::string known_life{};  ///< The id that the client last saw, if any.
    std::string address{};     ///< The master's, where it tells one master from the next.
    bool local = false;        ///< The server is on this machine.
    bool cluster = false;
    bool recent = false;      ///< The client was using the known life a moment ago.
    bool same_link = false;   ///< It saw that life on this connection, so it is the present one.
    bool open = false;        ///< It has seen that life's grace end.
    bool no_info = false;     ///< INFO is known to be denied.
    bool uncached = false;    ///< The server lacked the script, as it does after a start.
    bool reclaiming = false;  ///< The client has been taking locks back.
    bool forced = false;      ///< The client has released a lock by force.
};

/// life.lua, with a text of its own for each set of keys. A server that will not say when it
/// started is known to be new by its lacking the script, so each set must find that out for itself.
class LifeScript {
public:
    LifeScript(const ClientOptions& options, int database);
    LifeScript(const LifeScript&) = delete;
    LifeScript& operator=(const LifeScript&) = delete;

    /// It points into this object.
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
