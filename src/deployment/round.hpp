#pragma once

#include <functional>
#include <memory>

#include "deployment/deployment.hpp"
#include "deployment/vote.hpp"

namespace redlock::detail {

/// Collects the servers' votes on one request, and decides as soon as its judge allows. The
/// handlers of the outstanding requests keep it alive, so a decided round may still gain votes.
class Round : public std::enable_shared_from_this<Round> {
public:
    using Judge = Verdict (*)(const Votes&);
    using Decided = std::function<void(Verdict::Result, const Round&)>;

    Round(Deployment& deployment, std::uint16_t slot, Judge judge, Decided decided);

    /// Sends a request, and records its outcome as the server's vote.
    void ask(std::size_t server, RequestPtr request);

    /// Reads an outcome as the vote of a server, with the restart guard applied.
    Vote read(Outcome outcome) const;
    void record(std::size_t server, Vote vote);

    const Votes& votes() const { return votes_; }
    /// Before any request of the round was sent.
    Time started() const { return started_; }

private:
    Time end_of_wait(Verdict::Wait wait) const;
    void decide();

    Deployment& deployment_;
    std::uint16_t slot_;
    Judge judge_;
    Decided decided_;  // Empty once called.
    Time started_;
    Votes votes_;
    Timer wait_timer_;
};

}  // namespace redlock::detail
