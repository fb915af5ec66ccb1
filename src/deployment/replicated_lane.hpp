#pragma once

#include <utility>
#include <vector>

#include "redis/connection.hpp"

namespace redlock::detail {

/// A connection on which a script's success counts only once enough replicas have it.
///
/// WAIT covers the earlier writes of its own connection and holds up all behind it, so other kinds
/// of command use other connections. One follows each batch of scripts without awaiting their
/// replies. Its reply confirms the successes that were answered before it.
class ReplicatedLane final : Settling {
public:
    ReplicatedLane(Runtime& runtime, const Dialling& dialling, int replicas);

    void send(RequestPtr request, Handler handler, bool asking, ScriptAs form);
    void reset(const Failure& why) { connection_.reset(why); }
    bool has_commands() const { return connection_.has_commands(); }

private:
    void settle() override;
    void on_confirmed(Outcome wait);

    Runtime& runtime_;
    Connection connection_;
    int replicas_;
    RequestPtr wait_;
    std::vector<std::pair<Handler, Outcome>> unconfirmed_;
    unsigned waits_ = 0;      // Those that are unanswered.
    bool uncovered_ = false;  // A script was sent after the last of them.
    bool lagging_ = false;  // The last one failed, and the next would hold up refusals for nothing.
};

}  // namespace redlock::detail
