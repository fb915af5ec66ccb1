#include "deployment/keys.hpp"

#include <algorithm>

#include "deployment/slot.hpp"

namespace redlock::detail {
namespace {

std::string join(std::initializer_list<std::string_view> parts) {
    std::size_t size = 0;
    for (const std::string_view part : parts) size += part.size();
    std::string text(size, ' ');
    auto next = text.begin();
    for (const std::string_view part : parts) next = std::copy(part.begin(), part.end(), next);
    return text;
}

}  // namespace

Keys::Keys(const Deployment& deployment, std::string_view prefix, std::string_view name,
           std::uint16_t slot)
    : deployment_{deployment}, prefix_{prefix}, name_{name}, slot_{slot} {}

std::string Keys::beside(std::uint16_t slot, std::string_view role, std::string_view name) const {
    return join({prefix_, marker, "{", std::to_string(tag_of(slot)), "}", role, name});
}

// A server's one counter is that of slot 0. So behind a proxy that enforces slots, a client that
// has not found that out yet can only succeed with the same counter as one that has.
std::string Keys::counter() const {
    return beside(deployment_.enforces_slots() ? slot_ : std::uint16_t{0}, "token", {});
}

std::string Keys::reclaimed() const {
    return beside(deployment_.enforces_slots() ? slot_ : std::uint16_t{0}, "reclaimed", {});
}

std::string life_key(std::string_view prefix, std::uint16_t slot) {
    return join({prefix, marker, "{", std::to_string(tag_of(slot)), "}life"});
}

std::string Keys::channel_stem() const {
    return deployment_.is_cluster() ? beside(slot_, "wake:", {}) : join({prefix_, marker, "wake:"});
}

// The note may be any text, so scripts find the other fields by counting from either end.
std::string owner_id(const Identity& client, const Owner& owner, const OwnerDetails& details) {
    std::string rest;
    if (details.weight > 1) rest += "weight=" + std::to_string(details.weight) + ' ';
    if (details.permits > 0) rest += "permits=" + std::to_string(details.permits) + ' ';
    if (!details.note.empty()) rest += join({"note=", details.note, " "});
    rest += owner.seat != Owner::no_seat ? "seat=" + std::to_string(owner.seat)
            : owner.pooled               ? "pool"
                                         : "-";
    return join({"redlock1 ", client.id, ":", std::to_string(owner.serial), " ",
                 std::to_string(owner.wall_clock.count()), " ", client.label, " ", rest});
}

std::optional<OwnerFields> read_owner_id(std::string_view id) {
    if (take_until(id, ' ') != "redlock1" || take_until(id, ' ').empty()) return std::nullopt;
    const std::int64_t start = to_integer(take_until(id, ' ')).value_or(-1);
    OwnerFields fields{take_until(id, ' ')};
    if (start < 0 || fields.label.empty() || id.empty()) return std::nullopt;
    fields.owner.wall_clock = Millis{start};

    const std::size_t last_space = id.rfind(' ');
    std::string_view use = id.substr(last_space + 1);
    fields.owner.pooled = use == "pool";
    if (take_until(use, '=') == "seat")
        fields.owner.seat = to_integer(use).value_or(Owner::no_seat);

    id = last_space == std::string_view::npos ? "" : id.substr(0, last_space);
    while (!id.empty()) {
        const std::string_view name = take_until(id, '=');
        if (name == "note") {
            fields.details.note = id;
            break;
        }
        const auto number = static_cast<std::size_t>(
            std::max<std::int64_t>(to_integer(take_until(id, ' ')).value_or(0), 1));
        if (name == "weight") fields.details.weight = number;
        if (name == "permits") fields.details.permits = number;
    }
    return fields;
}

std::string waiter_id(const Identity& client, Place place) {
    return join({client.id, ":", std::to_string(place.queue), ".", std::to_string(place.number),
                 " ", client.label});
}

std::optional<Place> place_of(const Identity& client, std::string_view waiter) {
    if (take_until(waiter, ':') != client.id) return std::nullopt;
    const auto queue = to_integer(take_until(waiter, '.'));
    const auto number = to_integer(take_until(waiter, ' '));
    if (!queue || !number) return std::nullopt;
    return Place{static_cast<std::uint64_t>(*queue), static_cast<std::uint64_t>(*number)};
}

}  // namespace redlock::detail
