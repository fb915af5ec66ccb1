#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/admin.hpp"
#include "support/files.hpp"
#include "support/port.hpp"
#include "support/process.hpp"

namespace redlock::test {

struct ServerOptions {
    /// Lines of redis.conf, such as "requirepass secret". They override the fixture's own.
    std::vector<std::string> config{};
    /// Speak only TLS on the port, with `certificates().server`.
    bool tls = false;
    bool sentinel = false;
    /// `NAME=value` entries for the server's process.
    std::vector<std::string> environment{};
    /// Allows `set_clock`, and slows the server down.
    bool settable_clock = false;
    /// A `redlock::testing::Server` in place of a program. It has a socket but no port, pid or log,
    /// and the other options mean nothing to it.
    bool in_process = false;
};

/// A real server on a loopback port of its own, ready once constructed. It keeps nothing on disk
/// unless told to. The program is $REDLOCK_TEST_SERVER, or else redis-server.
/// Const members are thread-safe.
class Server {
public:
    explicit Server(ServerOptions options = {}, Port port = {});
    ~Server();

    /// The program's major version; Valkey gives its own.
    static int major_version();
    /// Redis 6.0 has no ACL for channels or on sentinels, and cannot pause writes alone. Rules for
    /// the first two are left out of its configuration, and of `command`.
    static bool is_6_0();
    /// Whether this build has what `ServerOptions::in_process` needs.
    static bool can_run_in_process();

    int port() const { return port_.number(); }
    /// `127.0.0.1:port`
    std::string address() const { return port_.address(); }
    /// `redis://127.0.0.1:port`, or `rediss://...` with no word of the authority.
    std::string url() const;
    /// The server also listens here, without TLS.
    std::string socket_path() const;
    int pid() const { return process_->pid(); }
    std::string log() const { return read_file(directory_.file("log")); }

    /// A new connection with every right, over the unix socket, as the user "admin".
    Admin admin() const;
    /// Runs on a new `admin()`. Throws on an error reply.
    Reply command(const Command& command) const;
    /// One field of INFO; empty if there is none.
    std::string info(const std::string& field) const;
    /// The keys of database 0, sorted.
    std::vector<std::string> keys(const std::string& pattern = "*") const;
    /// Those that are not token counters, records of recovery, or the tokens of a lock that exists.
    std::vector<std::string> lock_keys(const std::string& pattern = "*") const;
    /// Closes the connections of every user but "admin", subscribers included.
    void kill_connections() const;

    /// Steps the server's wall clock to this far from the true time. It stays so over a restart.
    void set_clock(std::chrono::seconds offset) const;

    /// Neither killed nor frozen.
    bool responsive() const { return responsive_; }
    void freeze();
    void thaw();
    /// SIGKILL. The port stays reserved, and refuses connections.
    void kill();
    /// Kills it if need be, and starts it on the same port: empty, unless its configuration
    /// turns persistence on.
    void restart();
    /// Writes a snapshot, which each `restart` loads until it is discarded.
    void save() const { command({"SAVE"}); }
    void discard_snapshot() const;

private:
    // Declared in server.cpp alone, since the name `redlock::testing` hides GoogleTest's here.
    struct InProcess;

    ServerOptions options_;
    Port port_;
    TempDir directory_;
    std::optional<Process> process_;
    std::unique_ptr<InProcess> in_process_;  // In place of `process_`.
    bool killed_ = false;                    // Read only with `in_process_`.
    bool responsive_ = false;
};

}  // namespace redlock::test
