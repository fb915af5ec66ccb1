#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include <redlock/detail/export.hpp>

// Link `redlock::testing` to use this header. docs/unit-tests.md has examples.

namespace redlock::testing {

/// A stand-in for Redis that runs on a thread of this process, for unit tests. Ordinary clients
/// connect to its `url()`, and several servers make a quorum. It starts out empty and running.
///
/// Its members are thread-safe. A call that asks for the state it is in does nothing.
class REDLOCK_API Server {
public:
    /// Throws `std::system_error` if it cannot make its socket in the temporary directory.
    Server();
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server();

    /// A Unix socket that only this user can reach. It never changes.
    [[nodiscard]] const std::string& url() const noexcept;

    /// Ends every hold of the lock `name`, under any key prefix, as if its lease had run out.
    /// False if nobody holds it. On return the holders' `held()` is false, and waiters are woken.
    bool expire(std::string_view name);

    /// Moves the server's clock forward, and no client's. Periods turn, and a lease with less than
    /// `duration` left ends as by `expire`. Throws `invalid_argument` if `duration` is negative.
    void advance(std::chrono::milliseconds duration);

    /// Closes every connection and refuses new ones. The keys stay, and go on expiring. This
    /// stages an outage and not a restart, so no grace follows `start`.
    void stop();
    void start();

    /// Answers nothing, but keeps its connections. `thaw` runs the commands that came meanwhile.
    void freeze();
    void thaw();

private:
    struct __attribute__((visibility("hidden"))) State;
    std::unique_ptr<State> state_;
};

}  // namespace redlock::testing
