#include "lease/protocol/script_requests.hpp"

#include <algorithm>
#include <array>

#include "deployment/scripts.hpp"

namespace redlock::detail {
namespace {

std::string_view flag(bool value) { return value ? "1" : ""; }

/// Each argument costs the server about 2,000 instructions, so empty ones at the end are left out.
void add_optional(Request& request, Request::Words arguments) {
    const auto* end = arguments.end();
    while (end != arguments.begin() && end[-1].empty()) --end;
    std::for_each(arguments.begin(), end, [&](std::string_view word) { request.add(word); });
}

std::string_view name_of(Order order) {
    constexpr std::array<std::string_view, 6> names{"fair", "queue", "overtake",
                                                    "poll", "any",   "follow"};
    return names[static_cast<std::size_t>(order)];
}

/// The end of a run says whether its job is done, so it waits for `min_replicas` as a renewal does.
Purpose purpose_of_release(const LockSpec& spec, bool ran) {
    return spec.is_job() && ran ? Purpose::renewal : Purpose::other;
}

}  // namespace

Keys keys_of(const Deployment& deployment, const LockSpec& spec) {
    return {deployment, std::string_view{spec.key}.substr(0, spec.prefix_size), spec.name(),
            spec.slot};
}

const LockKeys& LockKeys::of(const Deployment& deployment, const LockSpec& spec) {
    if (lock == spec.key && by_slot == deployment.enforces_slots()) return *this;
    const Keys keys = keys_of(deployment, spec);
    lock.clear();  // In case memory runs out halfway.
    queue = keys.queue();
    waiters = keys.waiters();
    if (reclaimed.empty() || by_slot || deployment.enforces_slots()) {
        counter = keys.counter();
        reclaimed = keys.reclaimed();
    }
    channel_stem = keys.channel_stem();
    by_slot = deployment.enforces_slots();
    lock = spec.key;
    return *this;
}

std::shared_ptr<Request> ScriptRequests::call(const Script& script, Purpose purpose,
                                              Concern concern, Request::Words keys,
                                              Request::Words arguments) const {
    auto request = std::make_shared<Request>(script, keys, arguments);
    request->slot = spec_.slot;
    request->purpose = purpose;
    request->concern = concern;
    return request;
}

RequestPtr ScriptRequests::succeed(std::string_view successor, std::string_view predecessor,
                                   Duration lease) const {
    return call(spec_.kind->scripts.succeed, Purpose::grant, Concern::new_token,
                {spec_.key, keys_.queue, keys_.waiters, keys_.counter},
                {successor, keys_.channel_stem, in_ms(lease), predecessor, spec_.rule()});
}

RequestPtr ScriptRequests::acquire(const Acquire& arguments) const {
    auto request =
        call(spec_.kind->scripts.acquire, Purpose::grant, Concern::new_hold,
             {spec_.key, keys_.queue, keys_.waiters, keys_.counter},
             {owner_, keys_.channel_stem, in_ms(spec_.options.lease), name_of(arguments.order)});
    add_optional(*request,
                 {arguments.waiter, arguments.offer ? std::to_string(*arguments.offer) : "",
                  spec_.rule(), flag(arguments.with_block)});
    request->lease = spec_.options.lease;
    return request;
}

RequestPtr ScriptRequests::clock() const {
    return call(scripts::clock, Purpose::other, Concern::none, {spec_.key}, {});
}

RequestPtr ScriptRequests::renew(Duration duration, std::uint64_t level) const {
    return call(spec_.kind->scripts.renew, Purpose::renewal, Concern::renewal, {spec_.key},
                {owner_, spec_.rule(), in_ms(duration), std::to_string(level)});
}

RequestPtr ScriptRequests::fence(std::uint64_t token, bool with_block) const {
    return call(spec_.kind->scripts.fence, Purpose::grant, Concern::new_token,
                {spec_.key, keys_.counter},
                {owner_, spec_.rule(), std::to_string(token), flag(with_block)});
}

RequestPtr ScriptRequests::reclaim(const Reclaim& arguments) const {
    // Nobody waits for a refill, so a server that is behind may be spared it, like an acquire.
    auto request =
        call(spec_.kind->scripts.reclaim, arguments.stamp ? Purpose::renewal : Purpose::grant,
             Concern::reclaim, {spec_.key, keys_.counter, keys_.reclaimed},
             {owner_, spec_.rule(), in_ms(arguments.duration), std::to_string(arguments.level),
              std::to_string(arguments.token)});
    if (arguments.stamp) request->add(std::to_string(*arguments.stamp));
    add_optional(*request, {"", flag(arguments.gently)});
    request->first_key_suffices = true;
    return request;
}

RequestPtr ScriptRequests::reclaim_and_release(std::uint64_t token, std::uint64_t stamp, bool used,
                                               bool gently) const {
    auto request = call(spec_.kind->scripts.reclaim, purpose_of_release(spec_, true),
                        Concern::release, {spec_.key, keys_.counter, keys_.reclaimed},
                        {owner_, spec_.rule(), in_ms(spec_.options.lease), "1",
                         std::to_string(token), std::to_string(stamp), used ? "used" : "unused"});
    add_optional(*request, {flag(gently)});
    request->first_key_suffices = true;
    return request;
}

RequestPtr ScriptRequests::release(const Release& arguments) const {
    const Purpose purpose =
        arguments.only_leaves ? Purpose::grant : purpose_of_release(spec_, arguments.ran);
    const auto with_keys = [&](Request::Words keys) {
        return call(spec_.kind->scripts.release, purpose, Concern::release, keys,
                    {owner_, keys_.channel_stem});
    };
    auto request = arguments.hands_over
                       ? with_keys({spec_.key, keys_.queue, keys_.waiters, keys_.counter})
                       : with_keys({spec_.key, keys_.queue, keys_.waiters});
    add_optional(*request, {spec_.rule(), arguments.only_finishes ? "2" : flag(!arguments.used),
                            arguments.waiter});
    request->first_key_suffices = true;
    request->last_key_grants = arguments.hands_over;
    return request;
}

// It has the purpose of an acquire, so that the two share a connection and keep their order.
RequestPtr ScriptRequests::places(const Waiters& staying, const Waiters& leaving) const {
    auto request = call(spec_.kind->scripts.places, Purpose::grant, Concern::place,
                        {spec_.key, keys_.queue, keys_.waiters},
                        {owner_, spec_.rule(), keys_.channel_stem, std::to_string(staying.size())});
    for (const std::string& waiter : staying) request->add(waiter);
    for (const std::string& waiter : leaving) request->add(waiter);
    return request;
}

}  // namespace redlock::detail
