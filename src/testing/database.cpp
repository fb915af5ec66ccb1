#include "testing/database.hpp"

#include <algorithm>

#include "text/hex.hpp"
#include "text/sha1.hpp"

namespace redlock::model {
namespace {

// The server keeps its keys over a stop, so it reports what a server that syncs every write would.
// It also reports a year of uptime, so that it has no grace, and no restart guard discounts its
// vote.
constexpr const char* fixed_info =
    "# Server\r\nredis_version:7.0.0\r\nredis_mode:standalone\r\nuptime_in_seconds:31536000\r\n"
    "maxmemory:0\r\nmaxmemory_policy:noeviction\r\naof_enabled:1\r\n"
    "role:master\r\nconnected_slaves:0\r\n";

std::string in_quotes(std::string_view word) {
    std::string shown = "\"";
    for (const char c : word) {
        const auto byte = static_cast<unsigned char>(c);
        const bool plain = byte >= ' ' && byte <= '~' && c != '"' && c != '\\';
        shown += plain ? std::string{c} : detail::hex_escape(c);
    }
    return shown + '"';
}

}  // namespace

Database::Database(std::string id) : id_{std::move(id)} {
    store_.on_publish = [this](std::string_view channel, std::string_view message) {
        return publish(channel, message);
    };
    store_.count_subscribers = [this](std::string_view channel) {
        const auto listeners = subscribers_.find(channel);
        return listeners == subscribers_.end() ? 0 : listeners->second.size();
    };
    store_.info = [this] { return fixed_info + ("run_id:" + id_ + "\r\n"); };
}

void Database::read_clock() {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    store_.set_time(std::chrono::floor<std::chrono::microseconds>(now) + advanced_);
}

void Database::serve(Session& session) {
    std::string_view rest = session.input;
    try {
        for (Words command = take_command(rest); !command.empty(); command = take_command(rest)) {
            const std::string name = upper(command[0]);
            tell_monitors(session, command);
            if (name == "UNSUBSCRIBE" || (name == "SUBSCRIBE" && command.size() > 1)) {
                change_channels(session, name == "SUBSCRIBE", command);
            } else {
                encode(run(session, name, command), session.output);
            }
        }
    } catch (const Refusal& not_a_command) {
        encode(error(not_a_command.what()), session.output);
        session.closing = true;
        rest = {};
    }
    session.input.erase(0, session.input.size() - rest.size());
}

Reply Database::run(Session& session, const std::string& name, const Words& command) try {
    read_clock();
    const std::size_t words = command.size();
    if (name == "EVAL" && words > 2) return evaluate(session, load(command[1]), command);
    if (name == "EVALSHA" && words > 2) return evaluate(session, command[1], command);
    if (name == "SCRIPT" && words > 1) return on_script_cache(command);
    if (name == "PING") return words > 1 ? text(command[1]) : status("PONG");
    if (name == "ECHO" && words == 2) return text(command[1]);
    if (name == "MONITOR") monitors_.insert(&session);
    if (name == "MONITOR" || name == "AUTH") return status("OK");
    if (name == "WAIT") return integer(0);
    if (name == "HELLO") {
        if (words > 1 && command[1] != "2") return error("NOPROTO unsupported protocol version");
        session.greeted = true;
        return array({text("server"), text("redis"), text("version"), text("7.0.0"), text("proto"),
                      integer(2), text("mode"), text("standalone"), text("role"), text("master")});
    }
    if (name == "SELECT" && words == 2) {
        return command[1] == "0" ? status("OK") : error("ERR DB index is out of range");
    }
    if (name == "CONFIG" && words == 3 && upper(command[1]) == "GET") {
        return command[2] == "appendfsync" ? array({text(command[2]), text("always")}) : array({});
    }
    if (name == "KEYS" && words == 2) {
        return store_.run(
            {"SCAN", "0", "MATCH", command[1], "COUNT", std::to_string(INT64_MAX)})[1];
    }
    if (name != "FLUSHALL") return store_.run(command);
    store_.clear();
    return status("OK");
} catch (const Refusal& refusal) {
    return error(refusal.what());
}

void Database::change_channels(Session& session, bool joining, const Words& command) {
    const auto confirm = [&](const Reply& channel) {
        encode(array({text(joining ? "subscribe" : "unsubscribe"), channel,
                      count(session.channels.size())}),
               session.output);
    };
    std::vector<std::string> channels{command.begin() + 1, command.end()};
    if (channels.empty()) channels.assign(session.channels.begin(), session.channels.end());
    if (channels.empty()) confirm({});
    for (const std::string& channel : channels) {
        std::set<Session*>& listeners = subscribers_[channel];
        if (joining) {
            listeners.insert(&session);
            session.channels.insert(channel);
        } else {
            listeners.erase(&session);
            session.channels.erase(channel);
        }
        if (listeners.empty()) subscribers_.erase(channel);
        confirm(text(channel));
    }
}

void Database::forget(Session& session) {
    change_channels(session, false, {"UNSUBSCRIBE"});
    monitors_.erase(&session);
}

// Connections to a socket have no address, so the line says only whether it is a `Client`'s.
void Database::tell_monitors(const Session& sender, const Words& command) {
    if (monitors_.empty()) return;
    std::string line =
        store_.run({"TIME"})[0].text + (sender.greeted ? " [0 client]" : " [0 unix:]");
    for (const std::string_view word : command) line += ' ' + in_quotes(word);
    for (Session* monitor : monitors_) encode(status(line), monitor->output);
}

std::size_t Database::publish(std::string_view channel, std::string_view message) {
    const auto listeners = subscribers_.find(channel);
    if (listeners == subscribers_.end()) return 0;
    for (Session* session : listeners->second) {
        encode(array({text("message"), text(channel), text(message)}), session->output);
    }
    return listeners->second.size();
}

Reply Database::on_script_cache(const Words& command) {
    const std::string action = upper(command[1]);
    if (action == "LOAD" && command.size() == 3) return text(load(command[2]));
    if (action != "FLUSH") throw UnknownForm{};
    cached_.clear();
    return status("OK");
}

std::string Database::load(std::string_view source) {
    std::string digest = detail::sha1(source);
    if (compiled_.count(digest) == 0) compiled_.emplace(digest, interpreter_.compile(source));
    cached_.insert(digest);
    return digest;
}

Reply Database::evaluate(Session& session, std::string_view digest, const Words& command) {
    if (cached_.count(digest) == 0) return error("NOSCRIPT No matching script. Please use EVAL.");
    session.ran_script = session.greeted;
    for (std::size_t i = 3; session.greeted && i < command.size(); ++i) {
        if (const auto prefix = prefix_in(command[i])) prefixes_.emplace(*prefix);
        const auto holder = unaware_.find(holder_in(command[i]));
        if (holder != unaware_.end()) unaware_.erase(holder);
    }
    return interpreter_.run(compiled_.find(digest)->second, command,
                            [this](const Words& called) { return run_for_script(called); });
}

// A quorum's holder puts its key back on a server that lacks it, as long as a majority has it. So
// a test that expires a lock on one server after another would otherwise never end the lease.
Reply Database::run_for_script(const Words& command) {
    const auto is_expired = [this](auto word) { return expired_.count(holder_in(word)) != 0; };
    if (!expired_.empty() && std::any_of(command.begin(), command.end(), is_expired)) {
        const std::string name = upper(command[0]);
        const bool adds = name == "SET" || name == "HSET" || name == "ZADD";
        if (adds) return error("ERR the test has expired this hold");
    }
    return store_.run(command);
}

bool Database::expire(std::string_view name) {
    read_clock();
    bool held = false;
    for (const std::string& prefix : prefixes_) {
        const std::string key = prefix + std::string{name};
        const Names owners = owners_of(store_, key);
        if (owners.empty()) continue;
        held = true;
        end_holds(store_, key);
        for (const std::string& owner : owners) {
            unaware_.emplace(holder_in(owner));
            expired_.emplace(holder_in(owner));
        }
    }
    return held;
}

void Database::advance(std::chrono::milliseconds step) {
    const auto all_holders = [this] {
        read_clock();
        Names holders;
        for (const auto& [key, lifetime] : store_.lifetimes()) {
            // Every lock expires. Other keys are the user's, and may mention an owner too.
            if (lifetime < 0 || prefix_in(key)) continue;
            for (const auto& owner : owners_of(store_, key)) holders.emplace(holder_in(owner));
        }
        return holders;
    };
    const Names before = all_holders();
    advanced_ += step;
    const Names after = all_holders();
    for (const std::string& holder : before) {
        unaware_.insert(holder);
        if (after.count(holder) == 0) expired_.insert(holder);
    }
}

}  // namespace redlock::model
