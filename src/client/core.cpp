#include "client/core.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>

namespace redlock::detail {
namespace {

Identity make_identity() {
    std::array<char, 33> id{};
    std::snprintf(id.data(), id.size(), "%016" PRIx64 "%016" PRIx64, os_random(), os_random());
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    std::string label = std::to_string(getpid()) + '@' + printable(host.data());
    std::replace(label.begin(), label.end(), ' ', '_');
    return {id.data(), label};
}

}  // namespace

std::shared_ptr<Core> Core::make(const ClientOptions& options, std::vector<Location> locations,
                                 bool quorum) {
    return {new Core{options, std::move(locations), quorum}, [](Core* core) {
                if (!core->inherited()) delete core;
            }};
}

Core::Core(ClientOptions options, std::vector<Location> locations, bool quorum)
    : options_{std::move(options)},
      notifier_{std::make_shared<Notifier>(options_.observer, callbacks_.inbox())},
      deployment_{reactor_, options_, std::move(locations), quorum},
      engine_{deployment_, make_identity(), notifier_} {}

Core::~Core() {
    await([this](auto wake) {
        const auto once = [wake, pending = std::make_shared<bool>(true)] {
            if (std::exchange(*pending, false)) wake();
        };
        engine_.close();
        engine_.when_drained(once);
        reactor_.after(options_.command_timeout, once);
    });
    reactor_.stop();
    callbacks_.stop();
}

void Core::check_process() const {
    if (!inherited()) return;
    throw Error{Errc::forked, "this client was made before fork(); make a new one in the child"};
}

}  // namespace redlock::detail
