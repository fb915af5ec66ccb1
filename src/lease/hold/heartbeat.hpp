#pragma once

#include "lease/hold/hold.hpp"

namespace redlock::detail {

/// While a client holds anything, checks each master that it holds on, with one command however
/// many the holds. That finds a restart that closed no connection, a forced release and a flush. It
/// also ends the holds that rest on the word of a master which may have been replaced.
class Heartbeat {
public:
    Heartbeat(Deployment& deployment, List<Hold>& holds);

    /// It stops by itself once nothing is held.
    void start();
    void check_holds_behind(const Gate& gate);

private:
    Runtime& runtime() const { return deployment_.context().runtime; }
    Duration interval() const { return heartbeat_interval(deployment_.context().options.grace); }

    void on_timer();
    void beat();
    void check_some_holds();
    /// Returns when the next master's word will stop counting.
    Time end_unsure_holds(Time now);

    Deployment& deployment_;
    List<Hold>& holds_;
    Timer timer_;
    Time next_beat_ = never;
    Time patient_until_{};  // After a pause of this process, the deciders get time to answer.
};

}  // namespace redlock::detail
