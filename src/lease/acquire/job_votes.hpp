#pragma once

#include <string_view>

#include "deployment/vote.hpp"

// A caller who is refused a job goes away, trusting that another runs it. These rules say when the
// servers' answers earn that trust. Nothing here does I/O or reads a clock.

namespace redlock::detail {

/// As `judge_grant`, but one server that saw a run finished outvotes the rest, who have forgotten.
Verdict judge_job(const Votes& votes);

/// For how long the job is done. Zero if it is not, or if too few servers say so.
Duration job_done_for(const Votes& votes);

/// Follows the refusals of one acquisition.
class JobRefusals {
public:
    /// False while rivals may all have been refused, because they split the vote. A runner whose
    /// owner id starts with `leaving` may be an attempt of this client that is being undone.
    bool stands(const Votes& votes, std::string_view leaving, Time now);

private:
    std::size_t runners_ = 0;  // A digest of who had which server.
    Time unchanged_since_ = never;
    Time unsettled_since_ = never;
};

/// How long a caller waits for the next period, given the servers' clock. One who asks this close
/// to a period's end meant the next, and has a clock that runs ahead.
Duration wait_for_imminent_period(Duration period, Duration since_epoch);

}  // namespace redlock::detail
