#pragma once

#include <string>
#include <unordered_map>

#include "deployment/deployment.hpp"

namespace redlock::detail {

/// Knows who depends on which pub/sub channel, so that news of one reaches them and nobody else.
/// News is that the channel was joined or lost, or a message of another library: in each case the
/// lock may have changed unannounced.
class Switchboard {
public:
    /// It listens until it is destroyed. `on_news` may not make or destroy listeners.
    struct Listener : Link<Listener> {
        explicit Listener(Task task) : on_news{std::move(task)} {}
        const Task on_news;
    };

    explicit Switchboard(Deployment& deployment);

    /// Subscribes if need be. True if messages can be expected.
    bool listen(Listener& listener, std::uint16_t slot, const std::string& channel);
    /// Ends the subscription too, unless others need it.
    void leave(Listener& listener, const std::string& channel);
    void announce(const std::string& channel);
    /// Rises with each announcement. A new listener compares it with an earlier value, to see
    /// whether it may have missed news.
    std::uint64_t news_count() const { return news_count_; }

private:
    struct Channel {
        List<Listener> listeners;
        std::uint16_t slot = 0;
        bool used = true;  // Since the last sweep.
    };

    void sweep();

    Deployment& deployment_;
    Timer sweep_timer_;
    std::unordered_map<std::string, Channel> channels_;
    std::uint64_t news_count_ = 0;
};

}  // namespace redlock::detail
