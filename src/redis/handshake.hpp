#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <redlock/options.hpp>

#include "redis/request.hpp"

namespace redlock::detail {

/// What a server says of itself. A field that it would not tell stays empty.
struct ServerInfo {
    std::string mode{};  ///< "standalone", "cluster" or "sentinel".
    bool replica = false;
    /// The reply to INFO, which an ACL may deny.
    std::string details{};

    /// One field of `details`.
    std::string_view operator[](std::string_view field) const;
    /// A lower bound on how long the server has been running.
    std::optional<Duration> uptime() const;
};

/// The first commands on a connection, and what their replies mean. It does no I/O.
class Handshake {
public:
    Handshake(const Credentials& credentials, int database, bool scripts_only = false,
              std::string_view name = {});

    const std::string& commands() const { return commands_; }

    /// Takes each reply in turn.
    std::optional<Failure> read(const Reply& reply);
    bool finished() const { return next_ == steps_.size(); }
    const ServerInfo& server() const { return server_; }
    /// The failure of SELECT. Report it last, because a server of the wrong kind is the likelier
    /// cause.
    const std::optional<Failure>& wrong_database() const { return wrong_database_; }

private:
    enum class Step { auth, hello, select, info, ping };

    void add(Step step, Request::Words words);
    std::optional<Failure> read_error(Step step, const std::string& error);

    std::vector<Step> steps_;
    std::size_t next_ = 0;
    std::string commands_;
    ServerInfo server_;
    std::optional<Failure> wrong_database_;
};

Failure not_redis();

}  // namespace redlock::detail
