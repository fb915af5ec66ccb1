#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "redis/request.hpp"

// When a command counts. One server is a quorum of one, so the same rules serve every deployment.
// Nothing here does I/O or reads a clock.

namespace redlock::detail {

/// Tokens stay below this, so that they pass unchanged through Lua, JSON and doubles.
inline constexpr std::uint64_t token_bound = std::uint64_t{1} << 53U;

/// What a server that refuses a job knows of it.
struct JobNews {
    /// The owner id of the run under way. Empty if the job is done.
    std::string runner{};
    /// For how long it is done, if it is; `max()` if it does not come round again.
    Duration done_for{};
    /// It is done because a run was finished, and not because one crashed.
    bool finished = false;
};

/// One server's answer to a lock script.
struct Vote {
    enum class Say { pending, yes, no, failed };

    Say say = Say::pending;
    /// Yes, from a server that may have restarted and forgotten another holder.
    bool young = false;
    /// From a server that may have started after the round did.
    bool started_in_round = false;
    /// Yes, and the owner was there already.
    bool repeated = false;
    /// With yes: the first token granted, and the value that the server's counter now has.
    std::uint64_t token = 0;
    std::uint64_t counter = 0;
    /// With yes: others are in the queue.
    bool wanted = false;
    /// With no: the holder is a pool, and it did not hear the request to give the name up.
    bool unheard = false;
    /// With no: when the answer will change by itself, if that is known.
    std::optional<Duration> changes_in{};
    /// With no: the seat that the server would have granted.
    std::optional<std::int64_t> seat{};
    std::shared_ptr<const JobNews> job{};
    Failure failure{};
    /// With yes or no: the life of the server that said so, if that is known.
    std::shared_ptr<const Life> life{};
};

using Votes = std::vector<Vote>;

Vote failed(Failure why);

/// Reads a lock script's reply: 0, a positive number, or an array that replies.lua has made.
///
///   granted     {1, or 2 if `repeated`; `token`; `counter`; 1 if `wanted`}
///   busy        {0; `changes_in` in ms, or -1; `seat`, or -1; 1 if `unheard`; a job's `progress`}
///   conflict    {-1; the holders' rule}
Vote read_vote(Outcome outcome);

constexpr std::size_t majority_of(std::size_t servers) { return servers / 2 + 1; }

struct Verdict {
    enum class Result { yes, no, unknown };
    /// How long to wait for the answers still to come.
    enum class Wait {
        no_longer,
        briefly,     ///< The result is sure, but more answers would save work.
        patiently,   ///< For servers that are merely slow, not for those that have gone silent.
        thoroughly,  ///< Like `patiently` but longer, where any one answer may decide.
        fully,
    };

    Result result = Result::unknown;
    Wait wait = Wait::fully;
};

Verdict judge_grant(const Votes& votes);
/// For renewals, and for whatever else asks whether the owner is still there.
Verdict judge_confirmation(const Votes& votes);
Verdict judge_release(const Votes& votes);

/// Whether a grant that passed needs no second round: every server granted, and every grant
/// counts. Otherwise that round stores the token on a majority, and shows that no restart has
/// undone the grants since. Only the servers whose grant counted take part in it.
bool is_unanimous(const Votes& votes);

/// The failure of a new server whose grace is about to end, if there is one. The servers of a new
/// set end theirs a moment apart, and a lock is better off on them all than on a bare majority.
std::optional<Failure> imminent_voter(const Votes& votes);

/// The token of a grant that passed: above every token that a majority stored before.
std::uint64_t choose_token(const Votes& votes);
/// The highest token that a majority now stores.
std::uint64_t stored_token(const Votes& votes);

/// The seat most offered, if taking it could win a majority.
std::optional<std::int64_t> offered_seat(const Votes& votes);

/// Why a vote's result is unknown.
Failure explain(const Votes& votes);

}  // namespace redlock::detail
