#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>

#include "verification/sim/server.hpp"

namespace redlock::sim {

/// What the network does to packets. Odds are "one packet in so many", and zero for never.
struct Weather {
    Duration latency{};
    /// The odds apply only before this time.
    Duration clears_at{};
    Duration longest_delay{};
    std::size_t delay_odds = 0;
    std::size_t cut_odds = 0;
    /// From that packet on, its direction of the connection loses everything without a word.
    std::size_t silence_odds = 0;
    /// A pub/sub message is lost, or comes late, or does both that and come on time.
    std::size_t stray_message_odds = 0;
};

enum Direction { to_server, to_client };

/// The way between one client and one server.
struct Path {
    World& world;
    const Weather& weather;
    Server& server;
    std::string client;
    /// Has the client's process do something, as soon as it runs.
    std::function<void(Task)> deliver;
    /// A partition, by direction. Packets wait for its end, as TCP would resend them.
    std::array<Duration, 2> blocked_until{};
};

/// Opens a connection. It keeps its own packets in order, but not with those of any other.
std::shared_ptr<Stream> connect(Path& path, Stream::Listener& listener);

}  // namespace redlock::sim
