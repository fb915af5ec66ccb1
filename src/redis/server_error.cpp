#include "redis/server_error.hpp"

#include <algorithm>

#include "io/text.hpp"

namespace redlock::detail {
namespace {

using Phrases = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view error, Phrases starts) {
    return std::any_of(starts.begin(), starts.end(),
                       [error](std::string_view start) { return starts_with(error, start); });
}

/// An error raised inside a script may be buried in another's text.
bool contains_any(std::string_view error, Phrases parts) {
    return std::any_of(parts.begin(), parts.end(),
                       [error](std::string_view part) { return contains(error, part); });
}

/// An unknown command is echoed with its arguments, which hold a lock's name and its owner's id.
std::string_view without_arguments(std::string_view error) {
    return error.substr(0, error.find(", with args beginning"));
}

/// The server will take the command again later, and has run none of it.
bool is_passing_refusal(std::string_view error) {
    return starts_with_any(
        error, {"MOVED ", "ASK ", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "BUSY ", "MASTERDOWN",
                "ERR max number of clients",
                // ElastiCache, at login.
                "ERR IAM Authentication service", "ERR Exceeded limit of IAM Authentication"});
}

/// The state of the server or its Cluster has stopped a script halfway.
bool is_passing_script_error(std::string_view error) {
    return contains_any(error, {"cluster is down", "non local key", "hash slot", "slot not served",
                                "slot being trimmed", "rehashing of slot", "stale replica",
                                "-MASTERDOWN ", "-LOADING "});
}

/// A proxy could not reach the server behind it, or has lost it.
bool is_lost_backend(std::string_view error) {
    // twemproxy gives the system's text for an error number. It says "unknown" when the server
    // hung up, and "Invalid argument" when the server is loading, busy or full.
    return error == "ERR unknown" || error == "ERR Invalid argument" ||
           starts_with_any(
               error, {"ERR Connection ", "ERR Operation timed out", "ERR Broken pipe",
                       "ERR No route to host", "ERR Host is ", "ERR Network is ",
                       // Envoy.
                       "no upstream host", "upstream failure", "upstream protocol error",
                       // Predixy.
                       "ERR no server ", "ERR server connection close", "ERR deliver request fail",
                       // Codis.
                       "ERR handle response, "});
}

/// The commands that Lua source names as the first argument of a call, joined by "or". `direct`
/// chooses between the calls of `redis.call` and those of the script's own functions.
std::string commands_in(std::string_view source, bool direct) {
    std::string names;
    for (std::size_t at = source.find("('"); at != std::string_view::npos;
         at = source.find("('", at + 1)) {
        std::string_view rest = source.substr(at + 2);
        const std::string_view name = take_until(rest, '\'');
        const bool is_command = !name.empty() && std::all_of(name.begin(), name.end(), [](char c) {
            return c >= 'A' && c <= 'Z';
        });
        const bool is_direct = at >= 4 && source.substr(at - 4, 4) == "call";
        if (!is_command || is_direct != direct || contains(names, name)) continue;
        names.append(names.empty() ? "" : " or ").append(name);
    }
    return names;
}

/// A server that refuses a script one of its commands gives only the number of the line. Empty if
/// the error has none.
std::string command_at_fault(std::string_view error, std::string_view script) {
    constexpr std::string_view heading = "user_script:";
    if (!contains(error, heading)) return {};
    error.remove_prefix(error.find(heading) + heading.size());
    const auto line = to_integer(error.substr(0, error.find_first_not_of("0123456789")));
    if (!line) return {};
    std::string_view rest = script;
    for (std::int64_t n = 1; n < *line && !rest.empty(); ++n) take_until(rest, '\n');
    const std::string named = commands_in(take_until(rest, '\n'), true);
    // A line that names none is in a function that is given the command.
    return named.empty() ? commands_in(script, false) : named;
}

}  // namespace

bool says_cross_slot(std::string_view error) {
    return starts_with_any(error, {"CROSSSLOT", "ERR CROSSSLOT"});
}

bool says_unknown_command(std::string_view error) {
    return contains(without_arguments(error), "unknown command");
}

bool says_demoted(std::string_view error) {
    return starts_with(error, "REDIRECT ") ||
           contains_any(without_arguments(error),
                        {"READONLY ", "UNBLOCKED ", "WAIT cannot be used with"});
}

bool refuses_digests(std::string_view error) {
    return contains_any(without_arguments(error), {"EVALSHA", "evalsha"});
}

Failure classify_error(std::string_view error, std::string_view script) {
    error = without_arguments(error);
    const std::string text = printable(error);

    // The rest of this reply is advice on HELLO, which the user did not send.
    if (starts_with(error, "NOAUTH")) {
        return {Errc::auth, "a login is needed (NOAUTH); give a user and password"};
    }
    if (starts_with(error, "DENIED")) {
        return {Errc::auth,
                "it is in protected mode, and takes only local connections (DENIED); set a "
                "password on the server, or on a trusted network set its protected-mode to no"};
    }
    if (starts_with(error, "WRONGPASS")) {
        return {Errc::auth, "a login is needed (" + text + "); give a user and password"};
    }
    if (contains_any(error, {"NOPERM", "ACL failure", "The user executing the script"})) {
        const std::string name = command_at_fault(error, script);
        return {Errc::auth,
                "the user lacks a right" + (name.empty() ? "" : " for " + name) + " (" + text +
                    "); widen its ACL",
                starts_with(error, "NOPERM") ? Effect::none : Effect::unknown};
    }
    if (contains(error, "command called from")) {
        const std::string name = command_at_fault(error, script);
        return {Errc::server,
                "locks need " + (name.empty() ? "a command" : name) + ", which it lacks (" + text +
                    "); enable that under its usual name",
                Effect::unknown};
    }
    if (contains(error, "not allowed from script")) {
        const std::string name = command_at_fault(error, script);
        return {Errc::server,
                "locks need " + (name.empty() ? "a command, probably TIME," : name) +
                    " in scripts, which it forbids (" + text + "); use a server that allows it",
                Effect::unknown};
    }
    if (says_demoted(error)) {
        return Failure::caused_by(Cause::replica, Errc::unavailable, "it has become a replica");
    }
    if (is_passing_refusal(error) || says_cross_slot(error)) return {Errc::unavailable, text};
    if (is_passing_script_error(error)) return {Errc::unavailable, text, Effect::unknown};
    if (is_lost_backend(error)) {
        return {Errc::unavailable,
                "it is a proxy, and the server behind it failed (" + text + "); check that server",
                Effect::unknown};
    }
    if (contains(error, "NOREPLICAS")) {
        return {Errc::unavailable,
                "it has too few replicas to take writes (NOREPLICAS); check them, and its "
                "min-replicas-to-write",
                Effect::unknown};
    }
    if (contains(error, "OOM ")) {
        return {Errc::server, "it is out of memory (OOM); free some, or raise maxmemory",
                Effect::unknown};
    }
    return {Errc::server, "it refused a command (" + text + ")", Effect::unknown};
}

}  // namespace redlock::detail
