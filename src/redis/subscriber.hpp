#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "redis/connection.hpp"

namespace redlock::detail {

/// Subscriptions on a connection of their own. They are made on demand and not restored: whoever
/// needs one calls `listen` each time before relying on it.
class Subscriber {
public:
    /// An empty message means that the channel was joined or lost: messages may have been missed.
    using MessageHandler = std::function<void(const std::string& channel, const std::string&)>;

    Subscriber(Runtime& runtime, const Dialling& dialling, MessageHandler on_message);

    /// Whether messages on the channel can be expected. On a `cluster`, a channel is sharded unless
    /// the server lacks the commands for that. `publish` in queue.lua follows the same rule, so
    /// the server alone decides, whatever version it claims.
    bool listen(const std::string& channel, bool cluster);
    void forget(const std::string& channel);
    void reset(const Failure& why) { connection_.reset(why); }

private:
    enum class State { joining, joined, refused, retrying };

    struct Channel {
        State state = State::joining;
        bool sharded = false;
        Time retry_at{};
    };

    void subscribe(const std::string& name, bool sharded);
    void unsubscribe(const std::string& name, bool sharded);
    void on_joined(const std::string& name, bool sharded);
    void on_refused(const std::string& name, bool sharded, const Outcome& outcome);
    bool on_push(const Reply& reply);
    void on_disconnect();

    Runtime& runtime_;
    MessageHandler on_message_;
    Connection connection_;
    std::map<std::string, Channel> channels_;
    /// The channel of each subscribing command for which `connection_` awaits a reply.
    std::multiset<std::string> asked_;
};

}  // namespace redlock::detail
