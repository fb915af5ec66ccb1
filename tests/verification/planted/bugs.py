"""The bugs to plant, each with a test that must catch it."""

from typing import NamedTuple


class Bug(NamedTuple):
    name: str
    file: str
    text: str  # Stands exactly once in the file.
    replacement: str
    program: str  # Below tests/ in the build directory.
    test: str  # A GoogleTest filter, or the simulation's first seed and count.


SUITE = "integration/suite/suite"
KINDS = "integration/kinds/kinds_test"
LOGIC = "unit/logic_test"
ENGINE = "unit/engine_test"
SIMULATION = "verification/sim/simulate"

BUGS = [
    Bug(
        "release_without_owner",
        "src/locks/release.lua",
        "if held then drop(",
        "if true then drop(",
        SUITE,
        "*.ReleasingAfterAnUnnoticedLoss*/on_single",
    ),
    Bug(
        "shortcut_without_owner",
        "src/locks/mutex_release_free.lua",
        " and redis.pcall('GET', lock) == owner",
        "",
        SUITE,
        "*.ReleasingAfterAnUnnoticedLoss*/on_single",
    ),
    Bug(
        "token_from_clock_alone",
        "src/locks/tokens.lua",
        "if before < least then",
        "if true then",
        SUITE,
        "Tokens.RiseFromACounterThatIsAheadOfTheClock",
    ),
    Bug(
        "shortcut_jumps_queue",
        "src/locks/acquire.lua",
        "'EXISTS', lock, queue) == 0",
        "'EXISTS', lock) == 0",
        KINDS,
        "QueueOrder.AFairTryDoesNotOvertake/single",
    ),
    Bug(
        "short_lease_unannounced",
        "src/locks/queue.lua",
        "changed and expires_in() or -1",
        "-1",
        KINDS,
        "QueueOrder.AGrantOfAShortLeaseWakesTheNextHead/single",
    ),
    Bug(
        "fair_head_not_woken_again",
        "src/lease/fair_places.cpp",
        "if (!outcome.failure) engine_.wake_waiter(",
        "if (outcome.failure) engine_.wake_waiter(",
        ENGINE,
        "FairPlacesTest.TheHeadThatTheReplyNames*",
    ),
    Bug(
        "renewal_retakes",
        "src/locks/renew.lua",
        "if not holds() then return 0 end",
        "if not holds() then take(ms) end",
        SUITE,
        "*.ALossIsFinal*/mutex_on_single",
    ),
    Bug(
        "renewal_shortens",
        "src/locks/mutex.lua",
        "math.max(tonumber(ms), redis.call('PTTL', lock) + 1)",
        "tonumber(ms)",
        SUITE,
        "*LandsAfterAnExtension*/on_single",
    ),
    Bug(
        "quorum_of_half",
        "src/deployment/vote.cpp",
        "majority{majority_of(all)}",
        "majority{all / 2}",
        LOGIC,  # On real servers it aborts instead: too few grants leave no token to choose.
        "Vote.AGrantNeedsAMajority*",
    ),
    Bug(
        "lowest_token",
        "src/deployment/vote.cpp",
        "&Vote::token).at(votes.size() - majority_of(votes.size()))",
        "&Vote::token).at(0)",
        SUITE,
        "Quorum.TokensRiseFromMajorityToMajority*",
    ),
    Bug(
        "no_restart_guard",
        "src/deployment/round.cpp",
        "vote.young = guard > 0s",
        "vote.young = false",
        SUITE,
        "RestartGuard.KeepsAServerThatForgot*",
    ),
    Bug(
        "no_second_round",
        "src/lease/acquisition.cpp",
        "if (!is_unanimous(votes))",
        "if (false)",
        SUITE,
        "Quorum.TokensRiseFromMajorityToMajority*",
    ),
    Bug(
        "validity_from_reply",
        "src/lease/acquisition.cpp",
        "win({record_, round.started(), ",
        "win({record_, engine_.runtime().now(), ",
        SUITE,
        "*.ValidityCountsFromTheRequest*/mutex_on_single",
    ),
    Bug(
        "late_grant_returned",
        "src/lease/acquisition.cpp",
        "engine_.runtime().now() >= valid_until(grant.sent, spec_->options.lease)",
        "false",
        SUITE,
        "*.AGrantThatArrivesAfterItsLease*/mutex_on_single",
    ),
    Bug(
        "no_drift",
        "src/lease/timing.hpp",
        "sent + duration - drift_over(duration)",
        "sent + duration",
        SUITE,
        "*.IsValidForItsLeaseLessDrift*/mutex_on_single",
    ),
    Bug(
        "owner_id_reused",
        "src/lease/owner_record.cpp",
        "{engine_.next_serial(), engine_.runtime().wall_clock(),",
        "{1, {},",
        SUITE,
        "*.LateCopiesOfAnEarlierHold*/mutex_on_single",
    ),
    Bug(
        "hand_off_same_token",
        "src/lease/hold.cpp",
        "next_token_++",
        "next_token_",
        KINDS,
        "HotName.EveryHolderIsAloneAndHasAHigherToken/single",
    ),
    Bug(
        "first_name_expires",
        "src/lease/hold.cpp",
        "return gathering() || (",
        "return (",
        KINDS,
        "SeveralNames.AFixedLeaseBeginsOnlyWhenAllAreHeld/single",
    ),
    Bug(
        "first_name_not_restarted",
        "src/lease/ticket.cpp",
        "if (fixed) hold->restart(on_stored);",
        "if (fixed) hold->store_token(lease_->token, on_stored);",
        KINDS,
        "SeveralNames.AFixedLeaseBeginsOnlyWhenAllAreHeld/single",
    ),
    Bug(
        "extension_passed_on",
        "src/lease/local_queue.cpp",
        " || !hold_->reusable()",
        "",
        KINDS,
        "Pool.AnExtensionIsNotPassedOnToTheNextHolder/single",
    ),
    Bug(
        "extension_less_drift",
        "src/lease/hold.cpp",
        "prolong(with_drift(duration),",
        "prolong(duration,",
        SUITE,
        "RestartGuard.AllowsAnExtensionOfItsWholeLength",
    ),
    Bug(
        "fair_places_lapse",
        "src/lease/fair_places.cpp",
        "if (tickets_.size() > 1) timer_",
        "if (false) timer_",
        KINDS,
        "QueueOrder.FairWaitersOfOneClientKeepTheirPlaces*/single",
    ),
    Bug(
        "pool_ignores_own_client",
        "src/lease/local_queue.cpp",
        " && !engine_.has_other_callers(*this)",
        "",
        ENGINE,
        "PooledNameTest.IsNotKeptFromAPollerOfItsOwnClient",
    ),
    Bug(
        "cancel_spends_period",
        "src/lease/hold.cpp",
        " && !user_->abandoned",
        "",
        KINDS,
        "Periods.AGrantThatIsCancelledBeforeItsCallbackIsNoRun/single",
    ),
    Bug(
        "loss_waits_for_events",
        "src/io/notifier.cpp",
        "delivering_ = !events_.empty();",
        "while (!events_.empty()) { const Event next = events_.front(); events_.pop_front();"
        " lock.unlock(); observer_(next); lock.lock(); } delivering_ = false;",
        SUITE,
        "Callbacks.AnObserverFarBehind*",
    ),
    Bug(
        "events_dropped_singly",
        "src/io/notifier.cpp",
        "return event.id == 0;",
        "return overloaded || event.id == 0;",
        SUITE,
        "Callbacks.AnObserverFarBehind*",
    ),
    Bug(
        "hand_over_from_arrival",
        "src/lease/acquisition.cpp",
        "win({record_, offered_at_, ",
        "win({record_, engine_.runtime().now(), ",
        KINDS,
        "HandOverFaults.TheLeaseCountsFromTheWaitersRequest/single",
    ),
    Bug(
        "late_hand_over_held",
        "src/lease/acquisition.cpp",
        "const Duration since_asking =",
        "offered_at_ = engine_.runtime().now(); const Duration since_asking =",
        KINDS,
        "HandOverFaults.AGrantThatArrivesAfterAnother*/single",
    ),
    Bug(
        "late_hand_over_simulated",
        "src/lease/acquisition.cpp",
        "const Duration since_asking =",
        "offered_at_ = engine_.runtime().now(); const Duration since_asking =",
        SIMULATION,
        "0 1000",
    ),
    Bug(
        "hand_over_of_any_request",
        "src/lease/acquisition.cpp",
        "request != offer_ || ",
        "",
        ENGINE,
        "AcquisitionTest.AGrantForAnEarlierRequest*",
    ),
    Bug(
        "leaver_keeps_hand_over",
        "src/lease/acquisition.cpp",
        "record_->rename(false, seat_);",
        "record_->note_offer(false); record_->rename(false, seat_);",
        KINDS,
        "HandOverFaults.AWaiterThatIsCancelled*/single",
    ),
    Bug(
        "try_loses_to_own_release",
        "src/lease/acquisition.cpp",
        "release && !failure &&",
        "false &&",
        KINDS,
        "UnwaitedRelease.ATryThatOvertakesIt*/single",
    ),
    Bug(
        "every_waiter_keeps_asking",
        "src/lease/local_queue.cpp",
        "width_ = 1;",
        "",
        KINDS,
        "IdleWaiting.ManyReaders*/single",
    ),
]
