#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "deployment/keys.hpp"
#include "lease/protocol/lock_spec.hpp"

namespace redlock::detail {

/// How an attempt treats those who are in the queue on Redis.
enum class Order {
    fair,      ///< Waits its turn, and lets nobody overtake it.
    queue,     ///< Waits its turn.
    overtake,  ///< Goes first, unless the head has been overtaken too often.
    poll,      ///< Goes first, unless the head has been first for a while.
    any,       ///< Ignores them, but for a writer before readers, or a heavy waiter.
    follow,    ///< Ignores them: the place that it shared has just had its turn.
};

/// The names that go with one lock. Making them takes a tenth of the client's time for a free lock,
/// so they are kept from its acquire to its release.
struct LockKeys {
    /// Makes them that lock's, unless they are.
    const LockKeys& of(const Deployment& deployment, const LockSpec& spec);

    std::string lock, queue, waiters, counter, reclaimed, channel_stem;
    bool by_slot = false;
};

/// Builds the script calls for one owner of a lock. Each operation's .lua file names the same
/// arguments in its first lines, and `read_vote` reads the replies. Each call is safe to repeat.
class ScriptRequests {
public:
    struct Acquire {
        bool with_block;  ///< Reserve a block of tokens.
        Order order;
        std::string_view waiter;  ///< The place to take or keep if the lock is busy; or empty.
        /// Lets a release hand the lock to the waiter, in a message that names this number. Zero
        /// takes an earlier offer back.
        std::optional<std::uint64_t> offer;
    };
    struct Release {
        bool used;                ///< A user had the hold, as against one given back unseen.
        std::string_view waiter;  ///< A place to leave; or empty.
        bool hands_over;          ///< It may grant the lock to the next waiter.
        /// It has no hold to remove, so a server that is behind may be spared it, like an acquire.
        bool only_leaves = false;
        bool ran = false;            ///< It ends a job's run, finished or not.
        bool only_finishes = false;  ///< It records a job as finished where the hold is missing.
    };
    struct Reclaim {
        Duration duration;
        std::uint64_t level;
        std::uint64_t token;
        /// What the server last said of the hold, or nothing if a majority has just confirmed it.
        std::optional<std::uint64_t> stamp;
        bool gently = false;  ///< It removes no other holder.
    };
    using Waiters = std::vector<std::string>;

    ScriptRequests(const LockKeys& keys, const LockSpec& spec, std::string_view owner)
        : spec_{spec}, owner_{owner}, keys_{keys} {}

    RequestPtr acquire(const Acquire& arguments) const;
    /// Replaces one owner's hold by another's, in one step.
    RequestPtr succeed(std::string_view successor, std::string_view predecessor,
                       Duration lease) const;
    /// The server's time, which a vote has as its token.
    RequestPtr clock() const;
    /// Makes a hold last at least `duration`. It needs no key but the lock.
    RequestPtr renew(Duration duration, std::uint64_t level) const;
    /// While the owner holds, raises the counter to `token`, and by a block if asked.
    RequestPtr fence(std::uint64_t token, bool with_block) const;
    /// Renews a hold, and puts it back with its token if the server has forgotten it.
    RequestPtr reclaim(const Reclaim& arguments) const;
    /// Ends a hold on a server that may have forgotten it, or missed its release. Unless it is
    /// to go `gently`, it removes an earlier holder too.
    RequestPtr reclaim_and_release(std::uint64_t token, std::uint64_t stamp, bool used,
                                   bool gently) const;
    /// Ends a hold, and wakes whoever is next.
    RequestPtr release(const Release& arguments) const;
    /// Takes or keeps the places of fair waiters, and leaves others. The reply is the head's id.
    RequestPtr places(const Waiters& staying, const Waiters& leaving) const;

private:
    std::shared_ptr<Request> call(const Script& script, Purpose purpose, Concern concern,
                                  Request::Words keys, Request::Words arguments) const;

    const LockSpec& spec_;
    std::string_view owner_;
    const LockKeys& keys_;
};

Keys keys_of(const Deployment& deployment, const LockSpec& spec);

}  // namespace redlock::detail
