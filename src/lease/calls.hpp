#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lease/claim.hpp"
#include "lease/keys.hpp"

namespace redlock::detail {

/// How an attempt treats those who are in the queue.
enum class Order {
    fair,      ///< Waits its turn, and lets nobody overtake it.
    queue,     ///< Waits its turn.
    overtake,  ///< Goes first, unless the head has been overtaken too often.
    any,       ///< Ignores them, but that a reader still yields to a writer.
};

/// Builds the script calls for one owner of a claim. Each script takes the lock as its first key,
/// and the owner and the claim's rule as its first arguments. Each is safe to repeat.
class Calls {
public:
    Calls(const Deployment& deployment, const Claim& claim, std::string owner);

    /// Takes the lock, with a block of tokens if asked. If it is busy, `waiters` join the queue or
    /// stay in it; the first of them is the caller.
    RequestPtr acquire(bool with_block, Order order,
                       const std::vector<std::string_view>& waiters) const;
    /// Makes a hold last at least `duration`. It needs no key but the lock.
    RequestPtr renew(Duration duration, std::uint64_t depth) const;
    /// While the owner holds, raises the counter to `token`, and by a block if asked.
    RequestPtr fence(std::uint64_t token, bool with_block) const;
    /// Puts a hold, and its token, on a server where the lock is free.
    RequestPtr refill(std::uint64_t token, Duration duration) const;
    /// Ends a hold, takes `waiter` out of the queue, and wakes whoever is next. `used` tells a
    /// hold that a user had from one that was given back unseen.
    RequestPtr release(bool used, std::string_view waiter) const;

private:
    std::shared_ptr<Request> call(const Script& script, Purpose purpose, Request::Words keys,
                                  Request::Words arguments) const;

    const Claim& claim_;
    std::string owner_;
    Keys keys_;
};

Keys keys_of(const Deployment& deployment, const Claim& claim);

}  // namespace redlock::detail
