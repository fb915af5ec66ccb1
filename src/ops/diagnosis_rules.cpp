#include "ops/diagnosis_rules.hpp"

#include <algorithm>
#include <map>

#include <redlock/options.hpp>

#include "deployment/vote.hpp"
#include "io/text.hpp"
#include "redis/server_error.hpp"

namespace redlock::detail {
namespace {

constexpr Duration slow_round_trip = 100ms;
constexpr Duration tolerated_skew = 1s;
/// From the notice of a failure to the first renewal on the new master.
constexpr Millis promotion_time = 3s;

Finding ok(const char* check, std::string message) {
    return {Severity::ok, check, {}, std::move(message), {}};
}

Finding warning(const char* check, std::string message, std::string mend) {
    return {Severity::warning, check, {}, std::move(message), std::move(mend)};
}

Finding error(const char* check, std::string message, std::string mend) {
    return {Severity::error, check, {}, std::move(message), std::move(mend)};
}

Finding unchecked(const char* check) {
    return warning(check, "unchecked, as the server withholds INFO",
                   "allow +info, or run this check as a user who has it");
}

std::int64_t number(const Examination& server, std::string_view field) {
    return to_integer(server.info[field]).value_or(0);
}

Finding judge_failure(const Failure& failure, const Usage& usage) {
    if (failure.code == Errc::auth) {
        return error("rights", failure.message, "correct the login, or the user's ACL");
    }
    if (failure.code == Errc::misconfigured && usage.quorum) {
        return error("independence", failure.message,
                     "list each server once, and only masters that stand alone");
    }
    // READONLY closes the connection, so a demoted master shows as one of these failures.
    if (!failure.fatal() && failure.cause == Cause::replica) {
        return error("replicas", failure.message,
                     "use its master, or promote it with REPLICAOF NO ONE");
    }
    return error("reach", failure.message,
                 failure.fatal() ? "correct the URL, or the server's settings"
                                 : "check that it runs, and that this host can reach its port");
}

Finding judge_round_trip(const Examination& server) {
    const auto tenths =
        std::chrono::ceil<std::chrono::microseconds>(server.round_trip).count() / 100 + 1;
    const std::string time =
        std::to_string(tenths / 10) + '.' + std::to_string(tenths % 10) + " ms";
    if (server.round_trip < slow_round_trip) return ok("round trip", time);
    return warning("round trip", time + ", which every acquire and release pays",
                   "look for slow commands with SLOWLOG GET, or use a nearer server");
}

Finding judge_rights(const Examination& server, const Usage& usage) {
    std::string mend = "ACL SETUSER <user>";
    for (const std::string& rule : server.missing_rights) mend += ' ' + rule;
    if (!server.missing_rights.empty()) {
        return error("rights", "the user lacks rights that locks need", mend);
    }
    std::string lacks;
    for (const std::string& rule : server.missing_inspection_rights) mend += ' ' + rule;
    if (!server.missing_inspection_rights.empty()) lacks = "lacks commands that inspection needs";
    if (!server.may_use_channels) {
        if (!lacks.empty()) lacks += ", and ";
        lacks += "has no channels, so waiters poll and wake late";
        mend += " +@pubsub";
        // The ACL of Redis 6.0 has no rules for channels.
        if (!starts_with(server.info["redis_version"], "6.0.")) {
            mend += " &" + printable(usage.key_prefix) + '*';
        }
    } else if (!server.may_count_subscribers) {
        if (!lacks.empty()) lacks += ", and ";
        lacks += "may not count subscribers, so a busy lock changes hands more slowly";
        mend += " +pubsub|numsub";
    }
    if (!lacks.empty()) return warning("rights", "the user " + lacks, mend);
    return ok("rights", "the user may lock, inspect, publish and subscribe");
}

Finding judge_commands(const Examination& server) {
    if (const auto complaint = version_complaint(server.info)) {
        return error("commands", *complaint, "upgrade it");
    }
    // These have checks of their own.
    const std::string& cause = server.script_error;
    const bool judged =
        contains(cause, "OOM ") || contains(cause, "MISCONF") || contains(cause, "NOREPLICAS");
    if (!cause.empty() && !judged) {
        const Failure failure = classify_error(cause);
        return error("commands",
                     "locks need " + quote(server.failing_command) + ", and " + failure.message,
                     failure.fatal() ? "enable that command, under its own name"
                                     : "see the server's log, and try again");
    }
    if (!server.wake_error.empty()) {
        return warning("commands", "waiters poll and wake late, as " + server.wake_error,
                       "enable pub/sub, or choose how often to poll with Wait::retry");
    }
    return ok("commands", "none that locks and wake-ups need is disabled");
}

Finding judge_eviction(const Examination& server, const Usage& usage) {
    const std::int64_t limit = number(server, "maxmemory");
    const std::string policy = printable(server.info["maxmemory_policy"]);
    const bool at_limit = limit > 0 && number(server, "used_memory") > limit;
    if (contains(server.script_error, "OOM ") || (at_limit && policy == "noeviction")) {
        return error("eviction", "it is out of memory, so it grants no lock",
                     "free some memory, or raise maxmemory");
    }
    if (policy.empty()) return unchecked("eviction");
    if (policy == "noeviction") return ok("eviction", "it never evicts keys");
    const std::string under = "under maxmemory-policy " + policy;
    const std::string mend = "set maxmemory-policy noeviction, or give locks a server of their own";
    if (usage.allow_eviction) {
        return warning("eviction", under + " and allow_eviction, it can evict a held lock", mend);
    }
    if (server.nearly_full) {
        return error("eviction", "it is nearly full " + under + ", so it grants no lock", mend);
    }
    return warning("eviction",
                   under + ", it grants no lock once nearly full, and may forget a finished job",
                   mend);
}

/// Whether the restart guard discounts its vote, with the margin that a round allows.
bool is_young(const Examination& server, const Usage& usage) {
    const std::optional<Duration> uptime = server.info.uptime();
    return !server.failure && uptime && *uptime < usage.restart_guard + usage.restart_guard / 99;
}

/// How many servers the restart guard keeps from voting. A set that is all young counts as new.
std::size_t count_barred(const std::vector<Examination>& servers, const Usage& usage) {
    std::size_t young = 0;
    for (const Examination& server : servers) young += is_young(server, usage) ? 1U : 0U;
    return young == servers.size() ? 0 : young;
}

Finding judge_persistence(const Examination& server, const Usage& usage,
                          const std::vector<Examination>& servers) {
    if (contains(server.script_error, "MISCONF")) {
        return error("persistence", "it cannot save to disk (MISCONF), so it grants no lock",
                     "see its log, and mend the disk's space or permissions");
    }
    if (is_young(server, usage) && count_barred(servers, usage) > 0) {
        return warning("persistence",
                       "it started within the restart guard of " + describe(usage.restart_guard) +
                           ", so its vote does not count yet",
                       "let the guard pass before restarting another server");
    }
    const std::string_view journal = server.info["aof_enabled"];
    if (journal.empty()) return unchecked("persistence");
    const bool syncs = journal == "1" && server.sync_policy == "always";
    if (syncs && !server.pauses_syncing) {
        return ok("persistence", "it syncs every write, so a restart forgets no lock");
    }
    if (usage.grace > 0s) {
        return ok("persistence", "holders have " + describe(usage.grace) +
                                     " to take their locks back after a restart, which can still "
                                     "forget a finished job");
    }
    // A lone server that restarts looks like a new set, which the guard lets through.
    const bool guardable = usage.quorum && servers.size() > 1;
    if (guardable && usage.restart_guard > 0s) {
        return ok("persistence",
                  "the restart guard of " + describe(usage.restart_guard) + " covers a restart");
    }
    std::string risk = "a restart can forget held locks, and so admit a second holder";
    if (journal == "1" && server.sync_policy.empty())
        risk = "unless appendfsync is always, " + risk;
    std::string mend = "set appendonly yes and appendfsync always, or ";
    if (syncs) {
        risk = "it stops syncing while it saves or rewrites its files, so " + risk;
        mend = "set no-appendfsync-on-rewrite no, or ";
    }
    return warning("persistence", risk, mend + "turn grace on");
}

Finding judge_replicas(const Examination& server, const Usage& usage) {
    if (contains(server.script_error, "NOREPLICAS")) {
        return error("replicas", "too few are in step (NOREPLICAS), so it grants no lock",
                     "bring replicas back, or lower the server's min-replicas-to-write");
    }
    if (server.info["connected_slaves"].empty()) return unchecked("replicas");
    const std::int64_t replicas = number(server, "connected_slaves");
    const std::string counts = std::to_string(replicas) + " connected, and min_replicas is " +
                               std::to_string(usage.min_replicas);
    if (replicas < usage.min_replicas) {
        return error("replicas", counts + ", so no grant counts",
                     "bring replicas back, or lower min_replicas");
    }
    if (replicas > 0 && replicas == usage.min_replicas) {
        return warning("replicas", counts + ", so no grant counts while one is away",
                       "add a replica, or lower min_replicas");
    }
    if (replicas > 0 && usage.grace == 0s) {
        return warning("replicas", counts + ", so without grace a failover can lose a lock",
                       "turn grace on");
    }
    if (replicas == 0 && usage.fails_over) {
        return warning("replicas", "none is connected, so nothing can take its place",
                       "add a replica");
    }
    return ok("replicas", counts);
}

Finding judge_clock(const Examination& server) {
    if (!server.skew) return warning("clock", "unchecked, as TIME is refused", "allow +time");
    const Millis distance = std::chrono::abs(*server.skew);
    const std::string message =
        describe(distance) + (*server.skew < 0ms ? " behind" : " ahead of") + " this host";
    if (distance <= tolerated_skew + server.round_trip / 2) return ok("clock", message);
    return warning("clock", message + "; ages, periods, and tokens after a data loss depend on it",
                   "run NTP on both, set to slew: a step forward ends leases early");
}

std::string host_of(const Endpoint& endpoint) {
    const bool local = endpoint.port == 0 || endpoint.host == "localhost" ||
                       endpoint.host == "::1" || starts_with(endpoint.host, "127.");
    return local ? "localhost" : printable(endpoint.host);
}

void judge_quorum(const std::vector<Examination>& servers, const Usage& usage,
                  std::vector<Finding>& findings) {
    std::size_t usable = 0;
    std::size_t identified = 0;
    std::map<std::string, std::size_t> hosts;
    for (const Examination& server : servers) {
        if (!server.failure) ++usable;
        if (!server.info["run_id"].empty()) ++identified;
        ++hosts[host_of(server.endpoint)];
    }
    const std::string all = std::to_string(servers.size());
    if (usable < majority_of(servers.size())) {
        findings.push_back(error("reach",
                                 std::to_string(usable) + " of " + all +
                                     " servers can be used, so no lock can be granted",
                                 "bring a majority back"));
    } else if (const std::size_t voters = usable - count_barred(servers, usage);
               voters < majority_of(servers.size())) {
        findings.push_back(
            error("persistence",
                  std::to_string(voters) + " of " + all +
                      " servers are past the restart guard, so no lock can be granted",
                  "wait until a majority has been up for " + describe(usage.restart_guard)));
    }
    // A second name for a server is refused on connecting, so those that answered are distinct.
    if (identified < usable) findings.push_back(unchecked("independence"));
    if (identified == servers.size()) {
        findings.push_back(ok("independence", "the " + all + " servers are distinct masters"));
    }
    for (const auto& [host, count] : hosts) {
        if (count == 1) continue;
        findings.push_back(
            warning("independence", std::to_string(count) + " servers share the host " + host,
                    "give each a machine of its own, so that they do not fail together"));
    }
    if (servers.size() < 3 || servers.size() % 2 == 0) {
        findings.push_back(warning("independence",
                                   "a quorum of " + all + " stops with " +
                                       std::to_string((servers.size() + 1) / 2) + " down",
                                   "use an odd number of servers, three or more"));
    }
}

std::vector<Finding> judge_server(const Examination& server, const Usage& usage,
                                  const std::vector<Examination>& servers) {
    if (server.failure) return {judge_failure(*server.failure, usage)};
    if (server.scripts_only) {
        return {
            warning("reach",
                    "it answers, but with scripts_only waiters poll, and the servers behind it are "
                    "unchecked",
                    "check each of those with its own URL"),
            server.missing_rights.empty() ? judge_commands(server) : judge_rights(server, usage)};
    }
    return {ok("reach", "it answers as a master"), judge_round_trip(server),
            judge_rights(server, usage),           judge_commands(server),
            judge_eviction(server, usage),         judge_persistence(server, usage, servers),
            judge_replicas(server, usage),         judge_clock(server)};
}

}  // namespace

// HELLO came with Redis 6.0. A server that answers it is new enough, whatever version it claims:
// Kvrocks claims 4.0.
std::optional<std::string> version_complaint(const ServerInfo& server) {
    const std::string_view version = server["redis_version"];
    const auto major = to_integer(version.substr(0, version.find('.')));
    if (!server.mode.empty() || !major || *major >= 6) return std::nullopt;
    return "it is Redis " + printable(version) + ", and locks need 6.0 or later";
}

std::vector<Finding> judge(const std::vector<Examination>& servers, const Usage& usage) {
    std::vector<Finding> findings;
    for (const Examination& server : servers) {
        for (Finding& finding : judge_server(server, usage, servers)) {
            finding.server = server.label;
            findings.push_back(std::move(finding));
        }
    }
    if (usage.quorum) judge_quorum(servers, usage, findings);
    return findings;
}

// The grace does not count, since holders renew during it.
Finding judge_failover(const FailureDetection& detection) {
    const std::string setting =
        detection.by_sentinels ? "down-after-milliseconds" : "cluster-node-timeout";
    if (detection.timeouts.empty()) {
        return warning("failover", "unchecked, as " + setting + " cannot be read",
                       detection.by_sentinels
                           ? "allow +sentinel|master on the sentinels"
                           : "allow +config|get, or see that it is at most 11000");
    }
    // The slowest may be needed for a majority.
    const Millis timeout = *std::max_element(detection.timeouts.begin(), detection.timeouts.end());
    // A Cluster's masters may take half as long again to hear of each other's suspicion.
    const Millis failover = (detection.by_sentinels ? timeout : timeout * 3 / 2) + promotion_time;
    const Millis survived = LockOptions{}.lease * 2 / 3;
    const std::string takes = "with a " + setting + " of " + std::to_string(timeout.count()) +
                              ", it takes about " + describe(failover);
    if (failover < survived) return ok("failover", takes + ", which a default lease survives");
    return warning("failover", takes + ", and a default lease survives " + describe(survived),
                   "set " + setting + " to 5000 on every " +
                       (detection.by_sentinels ? "sentinel" : "node") + ", or use leases over " +
                       describe(std::chrono::ceil<std::chrono::seconds>(failover * 3 / 2)));
}

}  // namespace redlock::detail
