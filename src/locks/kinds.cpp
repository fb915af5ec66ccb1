#include "locks/kinds.hpp"

#include "deployment/slot.hpp"
#include "locks/scripts.hpp"
#include "redis/text.hpp"

namespace redlock::detail {
namespace {

using namespace scripts;

constexpr Kind mutex{mutex_acquire, mutex_renew, mutex_fence, mutex_release, true};
constexpr Kind writer{mutex_acquire, mutex_renew,       mutex_fence, mutex_release,
                      true,          Kind::Seats::none, true};
constexpr Kind recursive{recursive_acquire, recursive_renew, recursive_fence, recursive_release,
                         true};
constexpr Kind reader{shares_acquire, shares_renew, shares_fence, shares_release};
constexpr Kind permit{shares_acquire, shares_renew, shares_fence,
                      shares_release, false,        Kind::Seats::among_servers};
constexpr Kind run{period_acquire, period_renew, period_fence,
                   period_release, false,        Kind::Seats::always};

Claim claim_of(const Kind& kind, const LockOptions& options, std::string rule = {}) {
    Claim claim{&kind};
    claim.rule = std::move(rule);
    claim.options = options;
    return claim;
}

}  // namespace

Claim mutex_claim(const LockOptions& options) { return claim_of(mutex, options); }

Claim recursive_claim(const LockOptions& options) { return claim_of(recursive, options); }

Claim writer_claim(const LockOptions& options) { return claim_of(writer, options); }

Claim reader_claim(const LockOptions& options) { return claim_of(reader, options); }

Claim permit_claim(const LockOptions& options, std::size_t permits) {
    Claim claim = claim_of(permit, options, std::to_string(permits));
    claim.seats = static_cast<std::uint32_t>(permits);
    return claim;
}

Claim period_claim(const LockOptions& options, Millis period, OnCrash on_crash) {
    return claim_of(
        run, options,
        std::to_string(period.count()) + (on_crash == OnCrash::skip ? " skip" : " retry"));
}

ClaimPtr named(Claim claim, std::string_view prefix, std::string_view name) {
    claim.key.reserve(prefix.size() + name.size());
    claim.key.assign(prefix).append(name);
    claim.prefix_size = static_cast<std::uint16_t>(prefix.size());
    claim.key_hash = std::hash<std::string>{}(claim.key);
    claim.slot = slot_of(claim.key);
    if (is_recursive(claim) && claim.options.redisson) {
        claim.rule = "redisson_lock__channel:" +
                     (contains(claim.key, "{") ? claim.key : '{' + claim.key + '}');
        claim.rule_is_channel = true;
    }
    return std::make_shared<const Claim>(std::move(claim));
}

bool is_recursive(const Claim& claim) { return claim.kind == &recursive; }

Millis period_of(const Claim& claim) {
    return Millis{to_integer(claim.rule.substr(0, claim.rule.find(' '))).value_or(0)};
}

}  // namespace redlock::detail
