#pragma once

#include <memory>

#include <redlock/callback.hpp>
#include <redlock/detail/export.hpp>
#include <redlock/inspection.hpp>

namespace redlock {

namespace detail {
struct Access;
class Core;
class Watcher;
}  // namespace detail

/// Runs on the client's callback thread.
using WatchCallback = Callback<const LockInfo&>;

/// Keeps a `Client::watch` going. Destroying or overwriting it ends the watch, and waits for a
/// callback that is running on another thread.
class REDLOCK_API Watch {
public:
    Watch() = default;
    Watch(Watch&&) noexcept = default;
    Watch& operator=(Watch&& other) noexcept;
    ~Watch() { stop(); }

private:
    friend struct detail::Access;
    void stop() noexcept;

    std::shared_ptr<detail::Core> core_;
    std::shared_ptr<detail::Watcher> watcher_;
};

}  // namespace redlock
