#pragma once

#include "lease/acquire/waiter.hpp"
#include "lease/hold/hold.hpp"

// One attempt at a lock: terms in, and granted, busy or failed out.

namespace redlock::detail {

struct AttemptTerms {
    RequestPtr request;
    Round::Judge judge = nullptr;
    bool with_tokens = false;    ///< The request reserves a block of them.
    std::string waiter{};        ///< The place that the request may take.
    bool owner_repeats = false;  ///< An earlier attempt on a quorum may have left this owner id.
};

/// With neither a grant nor a failure, the lock is busy.
struct Answer {
    std::optional<Grant> grant;
    std::optional<Failure> failure{};
    Votes votes{};  ///< Unless it was granted.
    Duration round_trip{};
};

/// `done` is not called once the owner has been released.
void attempt(const std::shared_ptr<OwnerRecord>& owner, AttemptTerms terms,
             std::function<void(Answer)> done);

/// Fills in what an answer that is no grant says of the lock.
void note_refusal(Refusal& last, const Answer& answer);

/// Releases what a failed attempt may have got, and leaves a new record in `owner`. The old id
/// never asks again, or a late release could undo a retry.
void replace_owner(std::shared_ptr<OwnerRecord>& owner, Task then);

/// The seat to ask for first, if the lock has seats.
std::optional<std::int64_t> first_seat(Session& session, const LockSpec& lock);

inline Time end_of(const Pause& pause, Runtime& runtime) {
    return runtime.now() + std::min(pause.fixed + runtime.jitter(pause.jittered), pause.limit);
}

}  // namespace redlock::detail
