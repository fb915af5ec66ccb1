#include "io/resolver.hpp"

#include "io/os.hpp"

namespace redlock::detail {

void Resolver::look_up(const Endpoint& endpoint, Runtime::LookedUp then) {
    if (Addresses literal = os().parse_address(endpoint); !literal.empty()) {
        then({std::move(literal)});
        return;
    }
    const std::string label = endpoint.label();
    if (const auto late = unclaimed_.extract(label);
        late && runtime_.now() < late.mapped().first + 1min) {
        then(late.mapped().second);
        return;
    }
    std::vector<Runtime::LookedUp>& askers = askers_[label];
    askers.push_back(std::move(then));
    if (askers.size() > 1) return;

    const auto lookup = std::make_shared<Lookup>(Lookup{{}, {}, true});
    const auto ask_system = [lookup, endpoint] {
        if (const char* complaint = os().look_up(endpoint, lookup->addresses)) {
            lookup->failure = Failure{Errc::unavailable, std::string{"cannot resolve the host ("} +
                                                             complaint + "); check its name"};
        }
    };
    try {
        runtime_.offload(Runtime::Thread::dedicated, ask_system,
                         [this, label, lookup] { finish(label, *lookup); });
    } catch (const Error& error) {
        finish(label, {{}, Failure{error.errc(), error.what()}});
    }
}

void Resolver::finish(const std::string& label, const Lookup& lookup) {
    const auto askers = askers_.extract(label);
    if (!askers) return;
    bool claimed = false;
    for (const Runtime::LookedUp& then : askers.mapped()) claimed = then(lookup) || claimed;
    if (!claimed && !lookup.failure) unclaimed_[label] = {runtime_.now(), lookup};
}

}  // namespace redlock::detail
