#include "redis/subscriber.hpp"

namespace redlock::detail {

Subscriber::Subscriber(Runtime& runtime, const Dialling& dialling, MessageHandler on_message)
    : runtime_{runtime},
      on_message_{std::move(on_message)},
      connection_{runtime, dialling,
                  [this](const auto& failure) {
                      if (failure) on_disconnect();
                  },
                  [this](const Reply& reply) { return on_push(reply); }} {}

bool Subscriber::listen(const std::string& channel, bool sharded) {
    const auto [entry, added] = channels_.try_emplace(channel, Channel{State::joining, sharded});
    State& state = entry->second.state;
    if (added) {
        subscribe(channel, sharded);
    } else if (state == State::refused && runtime_.now() >= entry->second.retry_at) {
        state = State::retrying;
        entry->second.sharded = sharded;
        subscribe(channel, sharded);
    }
    return state == State::joining || state == State::joined;
}

void Subscriber::subscribe(const std::string& name, bool sharded) {
    const auto on_reply = [this, name](const Outcome& outcome) {
        const auto entry = channels_.find(name);
        if (entry == channels_.end()) {
            // Forgotten while it was being joined.
            if (outcome.failure) return;
            const bool shard = outcome.reply[0].text == "ssubscribe";
            return connection_.tell(Request{{shard ? "SUNSUBSCRIBE" : "UNSUBSCRIBE", name}});
        }
        Channel& channel = entry->second;
        const bool news = !outcome.failure || channel.state != State::retrying;
        channel.state = outcome.failure ? State::refused : State::joined;
        channel.retry_at =
            runtime_.now() + (outcome.failure && outcome.failure->fatal() ? 30s : 1s);
        if (news) on_message_(name, {});
    };
    connection_.send(command({sharded ? "SSUBSCRIBE" : "SUBSCRIBE", name}), on_reply);
}

void Subscriber::forget(const std::string& channel) {
    const auto forgotten = channels_.extract(channel);
    if (forgotten.empty() || forgotten.mapped().state != State::joined) return;
    connection_.tell(
        Request{{forgotten.mapped().sharded ? "SUNSUBSCRIBE" : "UNSUBSCRIBE", channel}});
}

bool Subscriber::on_push(const Reply& reply) {
    const std::string& type = reply[0].text;
    const std::string& channel = reply[1].text;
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
