#pragma once

#include <optional>
#include <string>
#include <vector>

#include <redlock/inspection.hpp>

#include "io/endpoint.hpp"
#include "redis/handshake.hpp"

// What `Client::diagnose()` makes of what it saw. Nothing here does I/O.

namespace redlock::detail {

/// What was learnt of one master.
struct Examination {
    Endpoint endpoint{};
    std::string label{};
    /// Why it could not be examined. The fields below are then empty.
    std::optional<Failure> failure{};
    Duration round_trip = Duration::max();
    /// How far its clock is ahead of ours.
    std::optional<Millis> skew{};
    ServerInfo info{};
    /// Its `appendfsync`; empty if it would not say.
    std::string sync_policy{};
    /// It has `no-appendfsync-on-rewrite yes`.
    bool pauses_syncing = false;
    /// Near `maxmemory`, under a policy that evicts.
    bool nearly_full = false;
    /// The ACL rules that the user lacks, such as "+zadd".
    std::vector<std::string> missing_rights{};
    /// The missing ACL rules that only inspection needs.
    std::vector<std::string> missing_inspection_rights{};
    bool may_use_channels = true;
    /// The user may run PUBSUB NUMSUB. Without it, a release cannot tell that a waiter is alive,
    /// and only wakes it.
    bool may_count_subscribers = true;
    /// Why pub/sub fails, if not for a lack of rights.
    std::string wake_error{};
    /// The first error that a script's command got, such as "OOM ...". Missing rights do not count.
    std::string script_error{};
    std::string failing_command{};
    /// The client sends this server nothing but scripts, so only those were tried.
    bool scripts_only = false;
};

/// How long the master may be silent before it is replaced.
struct FailureDetection {
    bool by_sentinels = false;
    /// `down-after-milliseconds` or `cluster-node-timeout`, from each server that would say.
    std::vector<Millis> timeouts{};
};

/// How the client uses its servers.
struct Usage {
    std::string key_prefix{};
    int min_replicas = 0;
    bool quorum = false;
    Duration restart_guard{};
    /// Sentinel or Cluster replaces a dead master.
    bool fails_over = false;
    Duration grace{};
    bool allow_eviction = false;
};

/// Says so if the server is older than those supported.
std::optional<std::string> version_complaint(const ServerInfo& server);

std::vector<Finding> judge(const std::vector<Examination>& servers, const Usage& usage);

/// Whether a default lease outlasts a failover.
Finding judge_failover(const FailureDetection& detection);

}  // namespace redlock::detail
