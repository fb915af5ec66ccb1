#include "deployment/slot_map.hpp"

#include "deployment/slot.hpp"

namespace redlock::detail {
namespace {

std::optional<Endpoint> node_at(std::string_view host, std::optional<std::int64_t> port,
                                const Endpoint& asked) {
    if (host == "?") return std::nullopt;
    return tcp_endpoint(host.empty() ? asked.host : host, port);
}

}  // namespace

std::vector<SlotRange> read_slot_map(const Reply& reply, const Endpoint& asked) {
    std::vector<SlotRange> ranges;
    for (const Reply& entry : reply.items) {
        SlotRange range{static_cast<std::size_t>(entry[0].integer),
                        static_cast<std::size_t>(entry[1].integer)};
        for (std::size_t i = 2; i < entry.items.size(); ++i) {
            auto server = node_at(entry[i][0].text, entry[i][1].integer, asked);
            if (!server) break;
            range.servers.push_back(std::move(*server));
        }
        if (range.first <= range.last && range.last < slot_count && !range.servers.empty()) {
            ranges.push_back(std::move(range));
        }
    }
    return ranges;
}

std::optional<Redirect> read_redirect(std::string_view error, const Endpoint& asked) {
    const bool moved = starts_with(error, "MOVED ");
    if (!moved && !starts_with(error, "ASK ")) return std::nullopt;
    const std::string_view address = error.substr(error.rfind(' ') + 1);
    const std::size_t colon = address.rfind(':');
    if (colon == std::string_view::npos) return std::nullopt;
    auto to = node_at(address.substr(0, colon), to_integer(address.substr(colon + 1)), asked);
    if (!to) return std::nullopt;
    return Redirect{moved, std::move(*to)};
}

}  // namespace redlock::detail
