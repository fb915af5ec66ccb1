#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <redlock/options.hpp>

#include "redis/handshake.hpp"
#include "redis/request.hpp"
#include "redis/runtime.hpp"

namespace redlock::detail {

/// How to reach a server and log in.
struct Dialling {
    using Located = std::function<void(const Endpoint&, const std::optional<Failure>&)>;

    /// Says where the server is now, at once or within a bounded time.
    std::function<void(Located)> locate{};
    /// May refuse the server for what it says of itself.
    std::function<std::optional<Failure>(const ServerInfo&, const Endpoint&)> admit{};
    Credentials credentials{};
    std::function<Credentials()> credentials_provider{};
    int database = 0;
    const TlsOptions* tls = nullptr;
    Duration connect_timeout{};
    Duration command_timeout{};
};

/// One pipelined link to a server, made when first needed and again after each failure.
///
/// A command is never sent twice, but for one that the server refused because it lacked the
/// script. That one goes again behind the commands already sent, so nothing may rely on order.
class Connection final : private Stream::Listener {
public:
    /// Told of each connect, with no failure, and of each failure.
    using StateHandler = std::function<void(const std::optional<Failure>&)>;
    /// Offered each reply first; true if it was a pub/sub message, which answers no command.
    using PushHandler = std::function<bool(const Reply&)>;

    Connection(Runtime& runtime, const Dialling& dialling, StateHandler on_state = {},
               PushHandler on_push = {});
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection();

    /// `asking` puts Cluster's ASKING before the command.
    void send(RequestPtr request, Handler handler, bool asking = false);
    /// For a command that is answered by a push alone. It is dropped while not connected.
    void tell(const Request& request);

    /// Makes the link, if there is none, with no command waiting.
    void connect();
    /// Whether to reconnect after a failure even when no command is waiting.
    void keep_alive(bool wanted) { keep_alive_ = wanted; }
    /// Drops the link, and fails every command with `why`.
    void reset(const Failure& why);

    /// Since when the server has owed a sign of life; `never` if it owes none.
    Time silent_since() const { return std::min(failing_since_, owed_since_); }
    bool failing() const { return failing_since_ != never; }
    /// It has neither connected nor failed yet.
    bool untried() const { return !failing() && !was_ready_; }
    const ServerInfo& server() const { return server_; }
    const Endpoint& endpoint() const { return endpoint_; }

private:
    enum class State { idle, locating, connecting, ready };

    struct Command {
        RequestPtr request;
        Handler handler;  // Empty if the reply is of no interest.
        bool asking = false;
        bool sent_source = false;
    };

    void on_timer();
    void locate();
    void ask_credentials();
    void dial(const Credentials& credentials);
    void on_data(std::string_view bytes) override;
    void on_closed(Failure why) override;
    void read_handshake(const Reply& reply);
    void read_reply(Reply reply);
    void write(Command pending);
    void fail(Failure why);
    Failure named(Failure why) const;

    Runtime& runtime_;
    const Dialling& dialling_;
    StateHandler on_state_;
    PushHandler on_push_;
    Timer timer_;

    State state_ = State::idle;
    unsigned link_ = 0;  // Rises with each failure, so that news of an earlier link is ignored.
    Endpoint endpoint_;
    std::shared_ptr<Stream> stream_;
    std::optional<ReplyParser> parser_;
    std::optional<Handshake> handshake_;
    ServerInfo server_;
    Time server_started_ = Time::min();
    std::vector<const Script*> cached_scripts_;

    std::deque<Command> unsent_;
    std::deque<Command> unanswered_;
    std::string wire_;  // Scratch space.

    bool keep_alive_ = false;
    bool was_ready_ = false;
    Time dialled_at_{};
    Time owed_since_ = never;
    Time failing_since_ = never;
    Failure last_failure_;
};

}  // namespace redlock::detail
