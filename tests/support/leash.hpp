#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include <redlock/options.hpp>

#include "support/eventually.hpp"

namespace redlock::test {

/// Keeps one client from making connections to data servers, on any deployment. Its open ones go
/// on, and it still reaches sentinels. Thread-safe.
class Leash {
public:
    Leash() = default;
    Leash(const Leash&) = delete;
    Leash& operator=(const Leash&) = delete;
    ~Leash() { let_go(); }

    /// The options, for the client that is to be on it.
    ClientOptions on(ClientOptions options) const {
        options.credentials_provider = [state = state_, login = options.credentials] {
            std::unique_lock lock{state->mutex};
            state->changed.wait_for(lock, 3 * patience, [&] { return !state->pulled; });
            return login;
        };
        return options;
    }
    void pull() const { set(true); }
    void let_go() const { set(false); }

private:
    struct State {
        std::mutex mutex;
        std::condition_variable changed;
        bool pulled = false;
    };

    void set(bool pulled) const {
        const std::lock_guard lock{state_->mutex};
        state_->pulled = pulled;
        state_->changed.notify_all();
    }

    const std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace redlock::test
