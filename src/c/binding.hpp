#pragma once

// What the C and the Python interface share: the names of options, and how grave an event is.

#include <string>

#include <redlock/redlock.hpp>

namespace redlock::binding {

// Each `visit_fields` calls `visit(name, field)` for every option that is a plain value.

template <class Visit>
void visit_fields(LockOptions& options, const Visit& visit) {
    visit("lease", options.lease);
    visit("auto_renew", options.auto_renew);
    visit("max_renewals", options.max_renewals);
    visit("wait", options.wait);
    visit("fair", options.fair);
    visit("retry_delay", options.retry_delay);
    visit("max_retry_delay", options.max_retry_delay);
    visit("group", options.group);
    visit("wait_for_release", options.wait_for_release);
    visit("resizable", options.resizable);
    visit("note", options.note);
}

template <class Visit>
void visit_fields(PoolOptions& options, const Visit& visit) {
    visit("capacity", options.capacity);
    visit("idle_timeout", options.idle_timeout);
    visit("max_hold", options.max_hold);
    visit_fields(options.lock, visit);
}

template <class Visit>
void visit_fields(ClientOptions& options, const Visit& visit) {
    visit("key_prefix", options.key_prefix);
    visit("restart_guard", options.restart_guard);
    visit("min_replicas", options.min_replicas);
    visit("connect_timeout", options.connect_timeout);
    visit("command_timeout", options.command_timeout);
    visit("outage_timeout", options.outage_timeout);
    visit("user", options.credentials.user);
    visit("password", options.credentials.password);
    visit("sentinel_user", options.sentinel_credentials.user);
    visit("sentinel_password", options.sentinel_credentials.password);
    visit("tls_ca_file", options.tls.ca_file);
    visit("tls_cert_file", options.tls.cert_file);
    visit("tls_key_file", options.tls.key_file);
    visit("tls_server_name", options.tls.server_name);
    visit("tls_verify", options.tls.verify);
    visit("scripts_only", options.scripts_only);
    visit("grace", options.grace);
    visit("allow_eviction", options.allow_eviction);
    visit("label", options.label);
}

/// Calls `assign(field)` for the option of this name. Throws `invalid_argument` if there is none.
template <class Options, class Assign>
void set_option(Options& options, const std::string& name, const Assign& assign) {
    bool found = false;
    visit_fields(options, [&](const char* each, auto& field) {
        if (name != each) return;
        assign(field);
        found = true;
    });
    if (found) return;
    std::string known;
    visit_fields(options, [&](const char* each, auto&) { known.append(" ").append(each); });
    throw Error{Errc::invalid_argument,
                "there is no option \"" + name + "\" here; the options are:" + known};
}

enum class Level { debug, info, warning, error };

inline Level level_of(const Event& event) {
    switch (event.type) {
        case EventType::lost:
        case EventType::callback_threw: return Level::error;
        case EventType::renewal_failed:
        case EventType::server_down:
        case EventType::warning: return Level::warning;
        case EventType::still_waiting:
        case EventType::server_up: return Level::info;
        default: return Level::debug;
    }
}

}  // namespace redlock::binding
