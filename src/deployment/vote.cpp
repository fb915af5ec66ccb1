#include "deployment/vote.hpp"

#include <algorithm>

#include "io/text.hpp"

namespace redlock::detail {
namespace {

using Say = Vote::Say;
using Result = Verdict::Result;
using Wait = Verdict::Wait;

struct Count {
    explicit Count(const Votes& votes) : all{votes.size()}, majority{majority_of(all)} {
        for (const Vote& vote : votes) {
            yes += vote.say == Say::yes ? 1 : 0;
            young += vote.say == Say::yes && vote.young ? 1 : 0;
            started_in_round += vote.say == Say::yes && vote.started_in_round ? 1 : 0;
            no += vote.say == Say::no ? 1 : 0;
            offers += vote.seat ? 1U : 0U;
            pending += vote.say == Say::pending ? 1 : 0;
        }
    }

    /// So many refused that the rest are no majority.
    bool blocked() const { return no > all - majority; }
    Result plain_result() const {
        if (yes >= majority) return Result::yes;
        return blocked() ? Result::no : Result::unknown;
    }

    std::size_t all;
    std::size_t majority;
    std::size_t yes = 0;
    std::size_t young = 0;
    std::size_t started_in_round = 0;
    std::size_t no = 0;
    std::size_t offers = 0;
    std::size_t pending = 0;
};

/// One field of the yes votes, lowest first.
std::vector<std::uint64_t> sorted(const Votes& votes, std::uint64_t Vote::*field) {
    std::vector<std::uint64_t> values;
    for (const Vote& vote : votes) {
        if (vote.say == Say::yes) values.push_back(vote.*field);
    }
    std::sort(values.begin(), values.end());
    return values;
}

std::shared_ptr<const JobNews> read_job(const std::string& progress, std::int64_t done_for_ms) {
    JobNews news{progress};
    if (progress == "done" || progress == "finished") {
        const bool ends = done_for_ms >= 0 && done_for_ms < Duration::max() / 1ms;
        news = {{}, ends ? Duration{Millis{done_for_ms}} : Duration::max(), progress == "finished"};
    }
    return std::make_shared<const JobNews>(std::move(news));
}

/// Marks `why` as a grace, if a majority could answer once the servers' graces have ended.
void explain_grace(const Votes& votes, const Count& count, Failure& why) {
    std::size_t first = 0;
    std::size_t any = 0;
    Duration longest{};
    for (const Vote& vote : votes) {
        if (vote.say != Say::failed || !vote.failure.is_grace()) continue;
        ++any;
        first += vote.failure.cause == Cause::first_grace ? 1 : 0;
        longest = std::max(longest, vote.failure.lasts);
    }
    const std::size_t answering = count.yes + count.no + count.pending;
    if (any == 0 || answering + any < count.majority) return;
    why.lasts = longest;  // A grant from all is better than one from a bare majority.
    const bool all_new = first == any || (first > 0 && answering + first >= count.majority);
    why.cause = all_new ? Cause::first_grace : Cause::grace;
}

}  // namespace

Vote failed(Failure why) {
    Vote vote{Say::failed};
    vote.failure = std::move(why);
    return vote;
}

Vote read_vote(Outcome outcome) {
    if (outcome.failure) return failed(std::move(*outcome.failure));
    const Reply& reply = outcome.reply;
    const bool number = reply.type == Reply::Type::integer;
    const bool array = reply[0].type == Reply::Type::integer;
    const std::int64_t status = reply.status();

    if (array && status == -1) return failed({Errc::conflict, printable(reply[1].text)});
    if ((number || array) && status == 0) {
        Vote vote{Say::no};
        constexpr std::int64_t far_off_ms = 3'600'000;
        if (array && reply[1].integer >= 0) {
            vote.changes_in = Millis{std::min(reply[1].integer, far_off_ms)};
        }
        if (array && reply[2].integer >= 0) vote.seat = reply[2].integer;
        vote.unheard = reply[3].integer == 1;
        if (!reply[4].text.empty()) vote.job = read_job(reply[4].text, reply[5].integer);
        vote.life = std::move(outcome.life);
        return vote;
    }
    Vote vote{Say::yes};
    vote.life = std::move(outcome.life);
    vote.repeated = array && status == 2;
    vote.wanted = reply[3].integer == 1;
    vote.token = static_cast<std::uint64_t>(number ? status : reply[1].integer);
    vote.counter = static_cast<std::uint64_t>(number ? status : reply[2].integer);
    if ((number || status == 1 || status == 2) && vote.token > 0 && vote.token <= vote.counter &&
        vote.counter < token_bound) {
        return vote;
    }
    return failed({Errc::protocol,
                   "a lock script gave a reply that makes no sense; check that nothing else "
                   "writes to the token counter",
                   Effect::unknown});
}

Verdict judge_grant(const Votes& votes) {
    const Count count{votes};
    // When all are young and all grant, the set is taken to be new rather than restarted.
    const bool won = count.yes - count.young >= count.majority || count.young == count.all;
    const bool contended = count.no > 0 && count.yes + count.no >= count.majority;

    if (won) return {Result::yes, count.pending == 0 ? Wait::no_longer : Wait::briefly};
    if (count.blocked()) {
        // The answers to come may decide whether another seat is worth trying.
        const std::size_t willing = count.yes + count.offers;
        const bool open = count.offers > 0 && willing < count.majority &&
                          willing + count.pending >= count.majority;
        return {Result::no, open ? Wait::patiently : Wait::no_longer};
    }
    const Result result = contended ? Result::no : Result::unknown;
    if (count.pending == 0) return {result, Wait::no_longer};
    const bool hopeless = count.yes + count.no + count.pending < count.majority;
    return {result, contended || hopeless ? Wait::patiently : Wait::fully};
}

Verdict judge_confirmation(const Votes& votes) {
    Count count{votes};
    // The lease counts from the round's start. A server that started later may have had another
    // holder at that time, so its yes is left out.
    count.yes -= count.started_in_round;
    const Result result = count.plain_result();
    const bool open = result == Result::unknown && count.pending > 0;
    if (!open) return {result, Wait::no_longer};
    return {result, count.yes + count.pending < count.majority ? Wait::patiently : Wait::fully};
}

Verdict judge_release(const Votes& votes) {
    const Count count{votes};
    const Result result = count.plain_result();
    if (count.pending == 0) return {result, Wait::no_longer};
    // The next client should find the lock free on every server that works.
    return {result, result == Result::unknown ? Wait::fully : Wait::patiently};
}

bool is_unanimous(const Votes& votes) {
    const Count count{votes};
    return count.yes == count.all && (count.young == 0 || count.young == count.all);
}

std::optional<Failure> imminent_voter(const Votes& votes) {
    for (const Vote& vote : votes) {
        const Failure& why = vote.failure;
        if (why.cause == Cause::first_grace && why.lasts <= 250ms) return why;
    }
    return std::nullopt;
}

// With N servers and a majority of q, at most N - q lack any earlier token. So the highest of any N
// - q + 1 values is above all earlier tokens.
std::uint64_t choose_token(const Votes& votes) {
    return sorted(votes, &Vote::token).at(votes.size() - majority_of(votes.size()));
}

std::uint64_t stored_token(const Votes& votes) {
    const std::vector<std::uint64_t> counters = sorted(votes, &Vote::counter);
    return counters.at(counters.size() - majority_of(votes.size()));
}

std::optional<std::int64_t> offered_seat(const Votes& votes) {
    std::optional<std::int64_t> best;
    std::ptrdiff_t most = 0;
    std::size_t willing = 0;
    for (const Vote& vote : votes) {
        willing += vote.seat || vote.say == Say::yes ? 1U : 0U;
        if (!vote.seat) continue;
        const std::ptrdiff_t offers = std::count_if(
            votes.begin(), votes.end(), [&](const Vote& other) { return other.seat == vote.seat; });
        if (offers > most) best = vote.seat;
        most = std::max(most, offers);
    }
    return willing >= majority_of(votes.size()) ? best : std::nullopt;
}

Failure explain(const Votes& votes) {
    if (votes.size() == 1) return votes[0].failure;
    const Count count{votes};
    const std::string of_all = " of " + std::to_string(count.all) + " servers";
    Failure why{Errc::unavailable, std::to_string(count.yes) + of_all + " agreed, and " +
                                       std::to_string(count.majority) + " are needed"};
    if (count.young > 0) {
        why.message += "; " + std::to_string(count.young) +
                       " of them started less than restart_guard ago and do not count yet";
    }
    why.retry_at_once = count.started_in_round > 0 && count.young < count.yes;
    for (const Vote& vote : votes) {
        if (vote.say != Say::failed || vote.failure.message.empty()) continue;
        why.message += ". " + vote.failure.message;
        why.retry_at_once = why.retry_at_once || vote.failure.retry_at_once;
    }
    explain_grace(votes, count, why);
    // A fatal error ends the caller's wait only if the other servers are too few for a majority.
    const auto fatal = [](const Vote& vote) {
        return vote.say == Say::failed && vote.failure.fatal();
    };
    const auto refusing = std::count_if(votes.begin(), votes.end(), fatal);
    if (static_cast<std::size_t>(refusing) > count.all - count.majority || count.young > 0) {
        const auto first = std::find_if(votes.begin(), votes.end(), fatal);
        // A conflict's message is the holders' rule alone, which the caller puts in a sentence.
        if (first != votes.end() && first->failure.code == Errc::conflict) return first->failure;
        if (first != votes.end()) why.code = first->failure.code;
    }
    return why;
}

}  // namespace redlock::detail
