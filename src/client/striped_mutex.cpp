#include "client/targets.hpp"

namespace redlock {

using namespace detail;

namespace {

std::string stripe_name(const Target& base, std::size_t index) {
    return std::string{base.specs.front()->name()} + ':' + std::to_string(index);
}

}  // namespace

std::string StripedMutex::name() const { return std::string{base_.target->specs.front()->name()}; }

std::size_t StripedMutex::stripe_of(std::string_view key) const noexcept {
    return stable_hash(key) % stripes_;
}

Mutex StripedMutex::stripe(std::size_t index) const {
    if (index >= stripes_) {
        throw Error{Errc::invalid_argument, "there is no stripe " + std::to_string(index) +
                                                " among " + std::to_string(stripes_)};
    }
    const Target& base = *base_.target;
    return Access::make<Mutex>(
        handle_for(base.core, *base.specs.front(), stripe_name(base, index)));
}

Mutex StripedMutex::at(std::string_view key) const { return stripe(stripe_of(key)); }

MultiMutex StripedMutex::at(const std::vector<std::string>& keys) const {
    const Target& base = *base_.target;
    std::vector<std::string> names;
    names.reserve(keys.size());
    for (const std::string& key : keys) names.push_back(stripe_name(base, stripe_of(key)));
    return Access::make<MultiMutex>(
        handle_for_all(base.core, base.specs.front()->options, std::move(names)));
}

}  // namespace redlock
