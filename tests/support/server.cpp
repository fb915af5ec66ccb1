#include "support/server.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#if REDLOCK_TEST_IN_PROCESS
#include <redlock/testing.hpp>
#endif

#include "support/certificates.hpp"
#include "support/text.hpp"

namespace redlock::test {
namespace {

std::string program() {
    const char* chosen = std::getenv("REDLOCK_TEST_SERVER");
    return chosen != nullptr && *chosen != '\0' ? chosen : "redis-server";
}

std::vector<std::string> tls_config(int port) {
    const auto& files = certificates();
    return {"port 0",
            "tls-port " + std::to_string(port),
            "tls-cert-file " + files.server.cert_file,
            "tls-key-file " + files.server.key_file,
            "tls-ca-cert-file " + files.authority.cert_file,
            "tls-auth-clients no",
            "tls-replication yes",
            "tls-cluster yes"};
}

/// What `--version` says after "v=".
const std::string& version() {
    static const std::string text = [] {
        const auto banner = run({program(), "--version"}).output;
        if (!contains(banner, "v=")) throw std::runtime_error{"cannot run " + program()};
        return banner.substr(banner.find("v=") + 2);
    }();
    return text;
}

/// Redis 6.0 gives every user all channels, and takes a rule about them for a mistake.
Command without_channel_rules(Command words) {
    const auto is_rule = [](const std::string& word) {
        return word.rfind('&', 0) == 0 || word == "allchannels" || word == "resetchannels";
    };
    words.erase(std::remove_if(words.begin(), words.end(), is_rule), words.end());
    return words;
}

/// A configuration without what Redis 6.0 lacks. Its sentinels have no users at all.
std::string for_6_0(const std::string& config, bool sentinel) {
    std::vector<std::string> kept;
    for (const std::string& line : split(config, '\n')) {
        if (line.rfind("sentinel sentinel-", 0) == 0) continue;
        if (line.rfind("cluster-allow-replica-migration", 0) == 0) continue;
        if (line.rfind("user ", 0) != 0) {
            kept.push_back(line);
        } else if (!sentinel) {
            kept.push_back(join(without_channel_rules(split(line, ' ')), " "));
        }
    }
    return join(kept, "\n");
}

/// A token counter, or a record of recovery.
bool is_the_servers_own(const std::string& key) {
    const auto marker = key.find("~redlock~{");
    if (marker == std::string::npos) return false;
    const auto role = key.substr(key.find('}', marker) + 1);
    return role == "token" || role == "life" || role == "reclaimed";
}

/// The lock's key, if this one has a lock's published tokens.
std::string lock_of_tokens(const std::string& key) {
    const auto marker = key.find("~redlock~{");
    if (marker == std::string::npos) return {};
    const auto role = key.substr(key.find('}', marker) + 1);
    return role.rfind("held:", 0) == 0 ? key.substr(0, marker) + role.substr(5) : "";
}

}  // namespace

#if REDLOCK_TEST_IN_PROCESS
struct Server::InProcess : testing::Server {};
#else
struct Server::InProcess {
    InProcess() { throw std::logic_error{"this build has no testing server"}; }
    std::string url() const { return {}; }
    void stop() {}
    void start() {}
    void freeze() {}
    void thaw() {}
};
#endif

bool Server::can_run_in_process() { return REDLOCK_TEST_IN_PROCESS; }

Server::~Server() = default;

Server::Server(ServerOptions options, Port port)
    : options_{std::move(options)}, port_{std::move(port)} {
    if (options_.in_process) {
        in_process_ = std::make_unique<InProcess>();
        responsive_ = true;
        return;
    }
    std::vector<std::string> lines{"bind 127.0.0.1",
                                   "port " + std::to_string(port_.number()),
                                   "unixsocket " + socket_path(),
                                   "dir " + directory_.path(),
                                   "user admin on >admin ~* &* +@all",
                                   "masteruser admin",
                                   "masterauth admin",
                                   "save \"\"",
                                   "repl-diskless-sync yes",
                                   "repl-diskless-sync-delay 0",
                                   "repl-diskless-load swapdb"};
    if (options_.tls) lines.push_back(join(tls_config(port_.number()), "\n"));
    lines.push_back(join(options_.config, "\n"));
    if (options_.settable_clock) {
        options_.environment.emplace_back("LD_PRELOAD=" REDLOCK_TEST_CLOCK_LIBRARY);
        options_.environment.push_back("REDLOCK_TEST_CLOCK=" + directory_.file("clock"));
    }
    const std::string config = join(lines, "\n");
    write_file(directory_.file("redis.conf"),
               (is_6_0() ? for_6_0(config, options_.sentinel) : config) + "\n");
    restart();
}

int Server::major_version() { return std::stoi(version()); }

bool Server::is_6_0() { return version().rfind("6.0.", 0) == 0; }

std::string Server::url() const {
    if (in_process_) return in_process_->url();
    return (options_.tls ? "rediss://" : "redis://") + address();
}

std::string Server::socket_path() const {
    return in_process_ ? url().substr(std::string{"unix://"}.size()) : directory_.file("socket");
}

Admin Server::admin() const {
    Admin connection{socket_path()};
    if (!options_.sentinel || !is_6_0()) connection.command({"AUTH", "admin", "admin"});
    return connection;
}

Reply Server::command(const Command& command) const {
    const Command words =
        command.at(0) == "ACL" && is_6_0() ? without_channel_rules(command) : command;
    try {
        return admin().command(words);
    } catch (const LinkError&) {
        // A sentinel closes all of a server's connections when it changes its role.
        return admin().command(words);
    }
}

std::string Server::info(const std::string& field) const {
    return field_of(command({"INFO"}).text, field);
}

std::vector<std::string> Server::keys(const std::string& pattern) const {
    auto found = command({"KEYS", pattern}).strings();
    std::sort(found.begin(), found.end());
    return found;
}

std::vector<std::string> Server::lock_keys(const std::string& pattern) const {
    auto found = keys(pattern);
    const auto is_left_out = [this](const std::string& key) {
        const std::string lock = lock_of_tokens(key);
        return is_the_servers_own(key) || (!lock.empty() && command({"EXISTS", lock}).integer == 1);
    };
    found.erase(std::remove_if(found.begin(), found.end(), is_left_out), found.end());
    return found;
}

void Server::kill_connections() const {
    if (in_process_) {
        in_process_->stop();
        return in_process_->start();
    }
    auto connection = admin();
    for (const auto& user : connection.command({"ACL", "USERS"}).strings()) {
        if (user != "admin") connection.command({"CLIENT", "KILL", "USER", user});
    }
}

void Server::set_clock(std::chrono::seconds offset) const {
    if (!options_.settable_clock) throw std::logic_error{"the server's clock is not settable"};
    const auto draft = directory_.file("clock.new");
    checked(::symlink(std::to_string(offset.count()).c_str(), draft.c_str()), "symlink");
    checked(std::rename(draft.c_str(), directory_.file("clock").c_str()), "rename");
}

void Server::freeze() {
    in_process_ ? in_process_->freeze() : process_->freeze();
    responsive_ = false;
}

void Server::thaw() {
    in_process_ ? in_process_->thaw() : process_->thaw();
    responsive_ = in_process_ ? !killed_ : process_->running();
}

void Server::kill() {
    in_process_ ? in_process_->stop() : process_->kill();
    killed_ = true;
    responsive_ = false;
}

void Server::discard_snapshot() const { std::remove(directory_.file("dump.rdb").c_str()); }

void Server::restart() {
    if (in_process_) {
        kill_connections();
        killed_ = false;
        command({"FLUSHALL"});
        responsive_ = true;
        return;
    }
    std::vector<std::string> arguments{program(), directory_.file("redis.conf")};
    if (options_.sentinel) arguments.emplace_back("--sentinel");
    process_.emplace(arguments, ProcessOptions{options_.environment, true, directory_.file("log")});
    wait_for(program() + " to start", [&] {
        if (!process_->running()) throw std::runtime_error{program() + " did not start:\n" + log()};
        try {
            return command({"PING"}).text == "PONG";
        } catch (const std::runtime_error&) {
            return false;
        }
    });
    responsive_ = true;
}

}  // namespace redlock::test
