#include "client/claim.hpp"

#include <redlock/error.hpp>

#include "client/validation.hpp"
#include "io/text.hpp"
#include "locks/kinds.hpp"
#include "locks/owner_fields.hpp"
#include "text/hex.hpp"

namespace redlock::detail {
namespace {

constexpr std::string_view claim_version = "claim1";

std::string digest(std::string_view text) { return std::to_string(stable_hash(text)); }

std::string digest(const Specs& specs) {
    std::string identities;
    for (const SpecPtr& spec : specs) identities += identity_of(*spec);
    return digest(identities);
}

}  // namespace

std::string write_claim(const Specs& specs, const std::vector<std::string>& owners) {
    std::string body = digest(specs) + '-' + std::to_string(specs.front()->options.lease.count());
    for (const std::string& owner : owners) body += '-' + to_hex(owner);
    return std::string{claim_version} + '-' + digest(body) + '-' + body;
}

std::vector<Predecessor> read_claim(const Specs& specs, std::string_view claim) {
    const auto refusal = [&](const char* why) {
        return Error{Errc::invalid_argument,
                     "lock " + quote(specs.front()->name()) + ": the claim " + why};
    };
    constexpr const char* damaged = "is not one that transfer() made, or is cut short or altered";

    const std::string text = lower(trim(claim));
    std::string_view body = text;
    const std::string_view version = take_until(body, '-');
    const std::string_view checksum = take_until(body, '-');
    if (version != claim_version || checksum != digest(body)) throw refusal(damaged);
    if (take_until(body, '-') != digest(specs)) {
        throw refusal(
            "is for another lock; make it as the giver did, with the same name, key prefix, kind, "
            "count, weight, resizable, period and OnCrash");
    }
    const Millis lease{to_integer(take_until(body, '-')).value_or(0)};
    if (lease <= 0ms || lease > longest_lease) throw refusal(damaged);
    std::vector<Predecessor> predecessors(specs.size());
    for (Predecessor& each : predecessors) {
        each.owner = from_hex(take_until(body, '-')).value_or("");
        const std::optional<OwnerFields> fields = read_owner_id(each.owner);
        if (!fields) throw refusal(damaged);
        if (fields->owner.seat != Owner::no_seat) each.seat = fields->owner.seat;
        each.takes_back = lease;
    }
    return predecessors;
}

}  // namespace redlock::detail
