#include "deployment/life_check.hpp"

#include <algorithm>

#include "deployment/scripts.hpp"
#include "deployment/slot.hpp"
#include "io/text.hpp"
#include "text/sha1.hpp"

namespace redlock::detail {
namespace {

/// The grace of a server on this machine that shows no sign of an earlier life. Holders on this
/// machine see its end at once, and are back within a quarter of a second.
constexpr Duration local_first_grace = 500ms;
/// A Cluster's node refuses everybody for its first two seconds, and holders then ask once a
/// second.
constexpr Duration local_first_grace_in_cluster = 3500ms;

Duration bounded_ms(std::int64_t count) {
    return Millis{std::clamp<std::int64_t>(count, 0, Millis{31 * 24h}.count())};
}

}  // namespace

std::optional<LifeReport> read_life_report(const Reply& reply) {
    if (reply.items.size() != 16 || reply.status() != 1 || reply[1].text.empty()) return {};
    return LifeReport{
        reply[1].text,
        reply[2].text,
        bounded_ms(reply[3].integer),
        reply[4].integer == 1,
        reply[5].text,
        reply[6].text,
        bounded_ms(reply[7].integer),
        reply[8].text,
        reply[9].integer == 1,
        reply[10].integer,
        reply[11].integer,
        reply[12].integer,
        bounded_ms(reply[13].integer),
        reply[14].integer,
        Millis{std::clamp<std::int64_t>(reply[15].integer, 0, std::int64_t{1} << 43U)}};
}

LifeScript::LifeScript(const ClientOptions& options, int database)
    : grace_{options.grace},
      source_{std::string{scripts::life.source} + "-- " + std::to_string(database) + ' ' +
              std::to_string(stable_hash(options.key_prefix))},
      digest_{sha1(source_)} {}

RequestPtr LifeScript::request(const LifeCheck& check) const {
    std::string flags;
    for (const auto& [set, word] :
         {std::pair{check.recent, " recent"}, std::pair{check.same_link, " same_link"},
          std::pair{check.open, " open"}, std::pair{check.no_info, " no_info"},
          std::pair{check.uncached, " uncached"}, std::pair{check.reclaiming, " reclaiming"},
          std::pair{check.confirmed, " confirmed"}, std::pair{check.forced, " forced"}}) {
        if (set) flags += word;
    }
    const Duration local_grace = check.cluster ? local_first_grace_in_cluster : local_first_grace;
    const Duration first_grace = check.local ? std::min(grace_, local_grace) : grace_;
    const auto with_keys = [&](Request::Words keys) {
        return std::make_shared<Request>(
            script_, keys,
            Request::Words{in_ms(grace_), in_ms(first_grace), in_ms(2 * heartbeat_interval(grace_)),
                           check.known_life, check.address, flags});
    };
    const auto request =
        check.lock_key.empty() ? with_keys({check.key}) : with_keys({check.lock_key, check.key});
    request->slot = slot_of(check.key);
    request->purpose = Purpose::renewal;
    request->urgent = true;
    return request;
}

Failure evicting(std::string_view policy) {
    return {Errc::server,
            "it is nearly full, and its maxmemory-policy " + printable(policy) +
                " can evict held locks; free memory, raise maxmemory or set the policy to "
                "noeviction. To take locks all the same, set allow_eviction"};
}

}  // namespace redlock::detail
