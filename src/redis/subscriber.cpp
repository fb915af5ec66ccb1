#include "redis/subscriber.hpp"

#include <utility>

#include "redis/server_error.hpp"

namespace redlock::detail {

Subscriber::Subscriber(Runtime& runtime, const Dialling& dialling, MessageHandler on_message)
    : runtime_{runtime},
      on_message_{std::move(on_message)},
      connection_{runtime, dialling,
                  [this](const auto& failure) {
                      if (failure) on_disconnect();
                  },
                  [this](const Reply& reply) { return on_push(reply); }} {}

bool Subscriber::listen(const std::string& channel, bool cluster) {
    const auto [entry, added] = channels_.try_emplace(channel);
    State& state = entry->second.state;
    if (added) {
        subscribe(channel, cluster);
    } else if (state == State::refused && runtime_.now() >= entry->second.retry_at) {
        state = State::retrying;
        subscribe(channel, cluster);
    }
    return state == State::joining || state == State::joined;
}

void Subscriber::forget(const std::string& channel) {
    const auto forgotten = channels_.extract(channel);
    if (forgotten.empty() || forgotten.mapped().state != State::joined) return;
    unsubscribe(channel, forgotten.mapped().sharded);
}

void Subscriber::subscribe(const std::string& name, bool sharded) {
    asked_.insert(name);
    connection_.send(command({sharded ? "SSUBSCRIBE" : "SUBSCRIBE", name}),
                     [this, name, sharded](const Outcome& outcome) {
                         asked_.erase(asked_.find(name));
                         outcome.failure ? on_refused(name, sharded, outcome)
                                         : on_joined(name, sharded);
                     });
}

// No reply is awaited, since it looks the same as the notice that Cluster sends when a slot moves.
void Subscriber::unsubscribe(const std::string& name, bool sharded) {
    connection_.tell(Request{{sharded ? "SUNSUBSCRIBE" : "UNSUBSCRIBE", name}});
}

void Subscriber::on_joined(const std::string& name, bool sharded) {
    const auto entry = channels_.find(name);
    // It was forgotten while it was being joined.
    if (entry == channels_.end()) return unsubscribe(name, sharded);
    entry->second = {State::joined, sharded};
    on_message_(name, {});
}

void Subscriber::on_refused(const std::string& name, bool sharded, const Outcome& outcome) {
    const auto entry = channels_.find(name);
    if (entry == channels_.end()) return;
    if (sharded && says_unknown_command(outcome.reply.text)) return subscribe(name, false);
    Channel& channel = entry->second;
    channel.retry_at = runtime_.now() + (outcome.failure && outcome.failure->fatal() ? 30s : 1s);
    if (std::exchange(channel.state, State::refused) != State::retrying) on_message_(name, {});
}

bool Subscriber::on_push(const Reply& reply) {
    const std::string& type = reply[0].text;
    const std::string& channel = reply[1].text;
    // An unsubscribe can get an error, as when its slot has moved. An error names no channel, so
    // it may be taken for a later subscribe's. That one's real reply then sets things right.
    if (reply.is_error()) return asked_.empty();
    if ((type == "subscribe" || type == "ssubscribe") && asked_.count(channel) == 0) {
        on_joined(channel, type == "ssubscribe");
        return true;
    }
    if (type == "message" || type == "smessage") {
        on_message_(channel, reply[2].text);
        return true;
    }
    if (type != "unsubscribe" && type != "sunsubscribe") return false;
    // Cluster ends a subscription unasked when its slot moves.
    const auto entry = channels_.find(channel);
    if (entry != channels_.end() && entry->second.state == State::joined) {
        channels_.erase(entry);
        on_message_(channel, {});
    }
    return true;
}

void Subscriber::on_disconnect() {
    for (auto entry = channels_.begin(); entry != channels_.end();) {
        if (entry->second.state != State::joined) {
            ++entry;
            continue;
        }
        runtime_.after(0s, [this, name = entry->first] { on_message_(name, {}); });
        entry = channels_.erase(entry);
    }
}

}  // namespace redlock::detail
