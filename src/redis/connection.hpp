#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "redis/backlog.hpp"
#include "redis/name_watch.hpp"
#include "redis/preparation.hpp"

namespace redlock::detail {

/// One pipelined link to a server, made when first needed and again after each failure.
///
/// A command is never sent twice, but for one that the server refused because it lacked the
/// script, or EVALSHA. That one goes again behind those already sent, so nothing may rely on order.
///
///   state        leaves for    when
///   idle         locating      a command waits, or the link is kept alive
///   locating     preparing     `Dialling::locate` has answered
///   preparing    connecting    the `Preparation` is done; commands time out meanwhile, it does not
///   connecting   ready         the handshake is over
///   any          idle          anything fails, or the host's name has moved
class Connection final : private Stream::Listener {
public:
    /// Told of each connect, with no failure, and of each failure. A server that falls behind and
    /// catches up is reported in the same way. A failure with `Cause::idle_link` says nothing of
    /// the server: the next connect does.
    using StateHandler = std::function<void(const std::optional<Failure>&)>;
    /// Offered each reply first; true if it was a pub/sub message, which answers no command.
    using PushHandler = std::function<bool(const Reply&)>;

    Connection(Runtime& runtime, const Dialling& dialling, StateHandler on_state = {},
               PushHandler on_push = {});
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection();

    /// `asking` puts Cluster's ASKING before the command.
    void send(RequestPtr request, Handler handler, bool asking = false,
              ScriptAs form = ScriptAs::needed);
    /// For a command that is answered by a push alone. It is dropped while not connected.
    void tell(const Request& request);

    /// Makes the link, if there is none, with no command waiting.
    void connect();
    /// Whether to reconnect after a failure even when no command is waiting.
    void keep_alive(bool wanted) { keep_alive_ = wanted; }
    /// Drops the link, and fails every command with `why`.
    void reset(const Failure& why);

    /// Since when the client has waited in vain to hear from the server; `never` if it waits for
    /// nothing.
    Time silent_since() const { return std::min(failing_since_, owed_since_); }
    bool ready() const { return state_ == State::ready; }
    bool failing() const { return failing_since_ != never; }
    const Failure& last_failure() const { return last_failure_; }
    /// It has neither connected nor failed yet.
    bool untried() const { return !failing() && !was_ready_; }
    bool has_commands() const {
        return !backlog_.unanswered.empty() || backlog_.unsent_count() > 0;
    }
    const ServerInfo& server() const { return server_; }
    const Endpoint& endpoint() const { return endpoint_; }
    /// The failure, with the server's name before its message.
    Failure named(Failure why) const;

private:
    enum class State { idle, locating, preparing, connecting, ready };
    using Command = Backlog::Command;

    std::optional<Failure> refusal_of(Purpose purpose, Time now);
    Failure behind() const;
    void on_timer();
    void back_off();
    void on_slow_handshake();
    void check_backlog();
    bool was_idle() const;
    void locate();
    void dial();
    void on_data(std::string_view bytes) override;
    void on_closed(Failure why) override;
    void read_handshake(const Reply& reply);
    void read_reply(Reply reply, Time now);
    void send_backlog(Time now);
    void write(Command pending, Time now);
    void fail_idle_link(Failure why);
    void fail(Failure why) { reset(named(std::move(why))); }
    void fail_commands(const Failure& why);

    Runtime& runtime_;
    const Dialling& dialling_;
    StateHandler on_state_;
    PushHandler on_push_;
    Timer timer_;
    Preparation preparation_;
    NameWatch name_watch_;

    State state_ = State::idle;
    unsigned link_ = 0;  // Rises with each failure, so that news of an earlier link is ignored.
    Endpoint endpoint_;
    std::shared_ptr<Stream> stream_;
    std::optional<ReplyParser> parser_;
    std::optional<Handshake> handshake_;
    ServerInfo server_;
    Time server_started_ = Time::min();
    std::vector<const Script*> cached_scripts_;
    bool digests_refused_ = false;  // Then every script goes as source.

    Backlog backlog_;
    std::string wire_;  // Scratch space.

    bool keep_alive_ = false;
    bool was_ready_ = false;
    bool shedding_ = false;       // It fell behind, and gets no grants until it has caught up.
    Time behind_until_ = Time{};  // If set, it counts as behind until then, and then as up.
    Time dialled_at_{};
    Time no_dial_before_ = Time::min();
    Duration back_off_{};
    Time owed_since_ = never;
    Time heard_at_{};  // When the server last sent anything.
    Time failing_since_ = never;
    Failure last_failure_;
};

}  // namespace redlock::detail
