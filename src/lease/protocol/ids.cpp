#include "lease/protocol/ids.hpp"

#include "deployment/vote.hpp"
#include "io/text.hpp"
#include "text/concatenate.hpp"

namespace redlock::detail {
namespace {

/// Zero unless the text up to `end` is a positive number.
std::uint64_t take_number(std::string_view& text, char end) {
    return static_cast<std::uint64_t>(
        std::max<std::int64_t>(to_integer(take_until(text, end)).value_or(0), 0));
}

}  // namespace

// The note may be any text, so scripts find the other fields by counting from either end.
std::string owner_id(const Identity& client, const Owner& owner, std::string_view kind_fields,
                     std::string_view note) {
    const std::string use = owner.seat != Owner::no_seat ? "seat=" + std::to_string(owner.seat)
                            : owner.pooled               ? "pool"
                                                         : "-";
    const bool named = !client.service.empty();
    return concatenate({"redlock1 ", client.id, ":", std::to_string(owner.serial), " ",
                        std::to_string(owner.wall_clock.count()), " ", client.label, " ",
                        kind_fields, named ? "service=" : "", client.service, named ? " " : "",
                        note.empty() ? "" : "note=", note, note.empty() ? "" : " ", use});
}

std::string waiter_id(const Identity& client, Place place) {
    return concatenate({client.id, ":", std::to_string(place.queue), ".",
                        std::to_string(place.number), client.service.empty() ? "" : "=",
                        client.service, " ", client.label});
}

std::optional<Place> place_of(const Identity& client, std::string_view waiter) {
    if (take_until(waiter, ':') != client.id) return std::nullopt;
    const Place place{take_number(waiter, '.'),
                      take_number(waiter, client.service.empty() ? ' ' : '=')};
    return place.number > 0 ? std::optional{place} : std::nullopt;
}

std::optional<HandOver> read_hand_over(const Identity& client, std::string_view message) {
    const std::uint64_t request = take_number(message, ' ');
    const std::uint64_t token = take_number(message, ' ');
    const std::optional<Place> place = place_of(client, message);
    if (!place || request == 0 || token == 0 || token >= token_bound) return std::nullopt;
    return HandOver{*place, request, token};
}

}  // namespace redlock::detail
