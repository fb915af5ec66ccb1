#include "locks/owner_fields.hpp"

#include <algorithm>

#include "io/text.hpp"

namespace redlock::detail {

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
            fields.note = id;
            break;
        }
        const std::string_view value = take_until(id, ' ');
        const auto number =
            static_cast<std::size_t>(std::max<std::int64_t>(to_integer(value).value_or(0), 1));
        if (name == "service") fields.service = value;
        if (name == "confirms") fields.confirms = true;
        if (name == "weight") fields.weight = number;
        if (name == "permits") fields.permits = number;
    }
    return fields;
}

}  // namespace redlock::detail
