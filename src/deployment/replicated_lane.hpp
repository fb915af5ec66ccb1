#pragma once

#include <utility>
#include <vector>

#include "redis/connection.hpp"

namespace redlock::detail {

/// A connection on which a script's success counts only once enough replicas have it.
///
/// WAIT covers the earlier writes of its own connection and holds up all behind it. So one WAIT at
/// a time confirms every success so far, and other kinds of command use other connections.
class ReplicatedLane {
public:
    ReplicatedLane(Runtime& runtime, const Dialling& dialling, int replicas);

    void send(RequestPtr request, Handler handler, bool asking, ScriptAs form);
    void reset(const Failure& why) { connection_.reset(why); }
    bool has_commands() const { return connection_.has_commands(); }

private:
    using Batch = std::vector<std::pair<Handler, Outcome>>;

    void confirm();
    void on_confirmed(Outcome wait);

    Connection connection_;
    int replicas_;
    RequestPtr wait_;
    Batch confirming_;
    Batch next_;
};

}  // namespace redlock::detail
