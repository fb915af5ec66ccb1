#pragma once

#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "io/runtime.hpp"
#include "lease/protocol/lock_spec.hpp"

namespace redlock::detail {

/// A release that its caller does not wait for, so that the caller's next attempt may overtake it.
struct BackgroundRelease {
    /// Runs `task` once Redis has answered, or failed to.
    void then(Task task) { answered ? task() : followers.push_back(std::move(task)); }

    bool answered = false;
    std::vector<Task> followers;
};

/// The releases of a client that Redis has yet to confirm.
struct PendingReleases {
    void one_ended() {
        if (--count > 0) return;
        for (const Task& done : std::exchange(on_drained, {})) done();
    }
    void when_drained(Task done) { count == 0 ? done() : on_drained.push_back(std::move(done)); }
    std::shared_ptr<BackgroundRelease> latest_of(const LockSpec& lock) const {
        const auto found = in_background.find(lock.key_hash);
        return found == in_background.end() ? nullptr : found->second;
    }

    std::size_t count = 0;  ///< One for each server.
    std::vector<Task> on_drained;
    std::unordered_map<std::size_t, std::shared_ptr<BackgroundRelease>>
        in_background;  ///< By the key's hash.
    /// The server and the earlier owner of each hold that is being given back to that owner.
    std::multiset<std::pair<std::size_t, std::string>> giving_back;
};

}  // namespace redlock::detail
