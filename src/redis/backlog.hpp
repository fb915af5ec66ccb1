#pragma once

#include <deque>
#include <optional>

#include "redis/request.hpp"

namespace redlock::detail {

/// The commands of one connection that have no reply yet. It does no I/O.
///
/// Only a window of them is on the wire at a time. The rest wait here, where a renewal goes ahead
/// of all others, so that no burst of requests can cost a lease.
class Backlog {
public:
    static constexpr std::size_t window = 1024;
    static constexpr std::size_t renewal_window = 4096;

    struct Command {
        RequestPtr request;
        Handler handler;  ///< Empty if the reply is of no interest.
        Time since{};     ///< When it was queued, or once it is sent, when that was.
        bool asking = false;
        ScriptAs form = ScriptAs::needed;
        bool sent_source = false;
    };
    using Commands = std::deque<Command>;

    bool has_room(Purpose purpose) const {
        return unanswered.size() < (purpose == Purpose::renewal ? renewal_window : window);
    }
    Commands& unsent(Purpose purpose) { return purpose == Purpose::renewal ? renewals_ : others_; }
    std::size_t unsent_count() const { return renewals_.size() + others_.size(); }

    /// Takes out the command to send next, if the window has room for one.
    std::optional<Command> next() {
        const Purpose purpose = renewals_.empty() ? Purpose::other : Purpose::renewal;
        Commands& waiting = unsent(purpose);
        if (waiting.empty() || !has_room(purpose)) return std::nullopt;
        Command command = std::move(waiting.front());
        waiting.pop_front();
        return command;
    }

    static Time oldest(const Commands& commands) {
        return commands.empty() ? never : commands.front().since;
    }

    /// In the order of sending, which is that of the replies.
    Commands unanswered;

private:
    Commands renewals_;
    Commands others_;
};

}  // namespace redlock::detail
