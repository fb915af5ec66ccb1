#include "deployment/switchboard.hpp"

namespace redlock::detail {
namespace {

/// On a Cluster a client has a channel for each slot. It unsubscribes from a channel that has had
/// no listener for one or two of these intervals.
constexpr Duration channel_linger = 5s;

}  // namespace

Switchboard::Switchboard(Deployment& deployment)
    : deployment_{deployment},
      sweep_timer_{Timer::calling<&Switchboard::sweep>(deployment.context().runtime, this)} {}

bool Switchboard::listen(Listener& listener, std::uint16_t slot, const std::string& channel) {
    Channel& entry = channels_[channel];
    entry.listeners.push_back(listener);
    entry.slot = slot;
    entry.used = true;
    if (deployment_.is_cluster()) {
        sweep_timer_.set_by(deployment_.context().runtime.now() + channel_linger);
    }
    return deployment_.listen(slot, channel);
}

void Switchboard::leave(Listener& listener, const std::string& channel) {
    listener.unlink();
    const auto found = channels_.find(channel);
    if (found == channels_.end() || !found->second.listeners.empty()) return;
    const std::uint16_t slot = found->second.slot;
    channels_.erase(found);
    deployment_.forget(slot, channel);
}

void Switchboard::announce(const std::string& channel) {
    ++news_count_;
    const auto found = channels_.find(channel);
    if (found == channels_.end()) return;
    for (const Listener& listener : found->second.listeners) listener.on_news();
}

void Switchboard::sweep() {
    for (auto entry = channels_.begin(); entry != channels_.end();) {
        Channel& channel = entry->second;
        const bool wanted = !channel.listeners.empty();
        if (std::exchange(channel.used, wanted) || wanted) {
            ++entry;
            continue;
        }
        deployment_.forget(channel.slot, entry->first);
        entry = channels_.erase(entry);
    }
    if (!channels_.empty()) sweep_timer_.set(deployment_.context().runtime.now() + channel_linger);
}

}  // namespace redlock::detail
