#include "deployment/keys.hpp"

#include "deployment/slot.hpp"
#include "text/concatenate.hpp"

namespace redlock::detail {

Keys::Keys(const Deployment& deployment, std::string_view prefix, std::string_view name,
           std::uint16_t slot)
    : deployment_{deployment}, prefix_{prefix}, name_{name}, slot_{slot} {}

std::string Keys::beside(std::uint16_t slot, std::string_view role, std::string_view name) const {
    return concatenate({prefix_, marker, "{", std::to_string(tag_of(slot)), "}", role, name});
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
    return concatenate({prefix, marker, "{", std::to_string(tag_of(slot)), "}life"});
}

std::string Keys::channel_stem() const {
    return deployment_.is_cluster() ? beside(slot_, "wake:", {})
                                    : concatenate({prefix_, marker, "wake:"});
}

}  // namespace redlock::detail
