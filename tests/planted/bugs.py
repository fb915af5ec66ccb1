"""The bugs to plant, each with a test that must catch it."""

from typing import NamedTuple


class Bug(NamedTuple):
    name: str
    file: str
    text: str  # Stands exactly once in the file.
    replacement: str
    program: str  # Below tests/ in the build directory.
    test: str  # A GoogleTest filter.


SUITE = "suite/suite"
KINDS = "kinds/kinds_test"
LOGIC = "unit/logic_test"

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
        " and redis.pcall('GET', KEYS[1]) == ARGV[1]",
        "",
        SUITE,
        "*.ReleasingAfterAnUnnoticedLoss*/on_single",
    ),
    Bug(
        "token_from_clock_alone",
        "src/locks/mutex_acquire_free.lua",
        "if before >= token then",
        "if false then",
        SUITE,
        "Tokens.RiseFromACounterThatIsAheadOfTheClock",
    ),
    Bug(
        "shortcut_jumps_queue",
        "src/locks/mutex_acquire_free.lua",
        "KEYS[1], KEYS[2]) == 0",
        "KEYS[1]) == 0",
        KINDS,
        "QueueOrder.AFairTryDoesNotOvertake/single",
    ),
    Bug(
        "short_lease_unannounced",
        "src/locks/acquire_contended.lua",
        " or expires_before_refresh()",
        "",
        KINDS,
        "QueueOrder.AGrantOfAShortLeaseWakesTheNextHead/single",
    ),
    Bug(
        "rider_not_woken_again",
        "src/locks/acquire_contended.lua",
        " and not ARGV[8]",
        "",
        KINDS,
        "RiderFaults.TheNextRefreshRepeatsALostWakeUp/single",
    ),
    Bug(
        "renewal_retakes",
        "src/locks/renew.lua",
        "if not holds() then return 0 end",
        "if not holds() then take(ARGV[3]) end",
        SUITE,
        "*.ALossIsFinal*/mutex_on_single",
    ),
    Bug(
        "renewal_shortens",
        "src/locks/mutex.lua",
        "math.max(ms, redis.call('PTTL', lock) + 1)",
        "ms",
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
        "win(round.started(), ",
        "win(engine_.runtime().now(), ",
        SUITE,
        "*.ValidityCountsFromTheRequest*/mutex_on_single",
    ),
    Bug(
        "late_grant_returned",
        "src/lease/acquisition.cpp",
        "engine_.runtime().now() >= valid_until(sent, claim_->options.lease)",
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
        "src/lease/stake.cpp",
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
        "src/lease/line.cpp",
        "hold_->extended() || ",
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
        "src/lease/acquisition.cpp",
        "riders_.push_back(rider->weak_from_this());",
        "rider->timer_.set(engine_.runtime().now() + refresh_interval * 13 / 10);",
        KINDS,
        "QueueOrder.FairWaitersOfOneClientKeepTheirPlaces*/single",
    ),
    Bug(
        "pool_ignores_own_client",
        "src/lease/line.cpp",
        "line.get() != this && !line->tickets_.empty()",
        "false",
        KINDS,
        "SlowPool.KeepsNoNameThatItsOwnClientAskedFor*/single",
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
        "src/lease/notifier.cpp",
        "events_.push_back(std::move(event));",
        "return post([self = shared_from_this(), event] { self->deliver(event); });",
        SUITE,
        "Callbacks.AnObserverFarBehind*",
    ),
    Bug(
        "events_dropped_singly",
        "src/lease/notifier.cpp",
        "return event.id == 0;",
        "return overloaded || event.id == 0;",
        SUITE,
        "Callbacks.AnObserverFarBehind*",
    ),
]
