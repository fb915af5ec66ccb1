#pragma once

#include "deployment/switchboard.hpp"
#include "lease/protocol/ids.hpp"
#include "lease/protocol/pending_releases.hpp"
#include "lease/protocol/recent_releases.hpp"
#include "lease/protocol/script_requests.hpp"

namespace redlock::detail {

/// One client as Redis knows it. Every part of the engine sends its commands through this.
struct Session {
    Runtime& runtime() const { return deployment.context().runtime; }
    Time now() const { return runtime().now(); }
    const ClientOptions& options() const { return deployment.context().options; }
    std::uint64_t next_serial() { return ++last_serial; }
    std::string channel_for(const LockSpec& spec) const {
        return keys_of(deployment, spec).channel_stem() + identity.id;
    }
    /// Use the result at once: the next call changes its keys.
    ScriptRequests requests(const LockSpec& spec, std::string_view owner = {}) {
        return {last_keys.of(deployment, spec), spec, owner};
    }

    Deployment& deployment;
    const Identity identity;
    Switchboard switchboard{deployment};
    PendingReleases releases{};
    RecentReleases recent_releases{deployment};
    LockKeys last_keys{};
    std::pair<std::uint64_t, std::string> last_owner{};  ///< A serial and its id, kept likewise.
    std::uint64_t last_serial = 0;
    bool closed = false;
};

}  // namespace redlock::detail
