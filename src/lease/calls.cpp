#include "lease/calls.hpp"

namespace redlock::detail {
namespace {

std::string in_ms(Duration duration) {
    return std::to_string(std::chrono::ceil<Millis>(duration).count());
}

std::string_view flag(bool value) { return value ? "1" : "0"; }

std::string_view name_of(Order order) {
    switch (order) {
        case Order::fair: return "fair";
        case Order::queue: return "queue";
        case Order::overtake: return "overtake";
        case Order::any: break;
    }
    return "any";
}

}  // namespace

Keys keys_of(const Deployment& deployment, const Claim& claim) {
    return {deployment, std::string_view{claim.key}.substr(0, claim.prefix_size), claim.name(),
            claim.slot};
}

Calls::Calls(const Deployment& deployment, const Claim& claim, std::string owner)
    : claim_{claim}, owner_{std::move(owner)}, keys_{keys_of(deployment, claim)} {}

std::shared_ptr<Request> Calls::call(const Script& script, Purpose purpose, Request::Words keys,
                                     Request::Words arguments) const {
    auto request = std::make_shared<Request>(script, keys, arguments);
    request->slot = claim_.slot;
    request->purpose = purpose;
    return request;
}

RequestPtr Calls::acquire(bool with_block, Order order,
                          const std::vector<std::string_view>& waiters) const {
    auto request = call(claim_.kind->acquire, Purpose::grant,
                        {claim_.key, keys_.queue(), keys_.waiters(), keys_.counter()},
                        {owner_, claim_.rule, keys_.channel_stem(), in_ms(claim_.options.lease),
                         flag(with_block), name_of(order)});
    for (const std::string_view waiter : waiters) request->add(waiter);
    return request;
}

RequestPtr Calls::renew(Duration duration, std::uint64_t depth) const {
    return call(claim_.kind->renew, Purpose::renewal, {claim_.key},
                {owner_, claim_.rule, in_ms(duration), std::to_string(depth)});
}

RequestPtr Calls::fence(std::uint64_t token, bool with_block) const {
    return call(claim_.kind->fence, Purpose::grant, {claim_.key, keys_.counter()},
                {owner_, claim_.rule, std::to_string(token), flag(with_block)});
}

RequestPtr Calls::refill(std::uint64_t token, Duration duration) const {
    return call(claim_.kind->fence, Purpose::grant, {claim_.key, keys_.counter()},
                {owner_, claim_.rule, std::to_string(token), flag(false), in_ms(duration)});
}

RequestPtr Calls::release(bool used, std::string_view waiter) const {
    auto request =
        call(claim_.kind->release, Purpose::other, {claim_.key, keys_.queue(), keys_.waiters()},
             {owner_, claim_.rule, keys_.channel_stem(), flag(used)});
    if (!waiter.empty()) request->add(waiter);
    request->first_key_suffices = true;
    return request;
}

}  // namespace redlock::detail
