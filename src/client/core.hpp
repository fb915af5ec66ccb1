#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "lease/engine.hpp"
#include "redis/reactor.hpp"
#include "redis/worker.hpp"

namespace redlock::detail {

/// All the layers of one client, and its threads. Handles and leases share it; the engine never
/// does, so its last owner is always a user's thread or the callback thread.
class Core {
public:
    static std::shared_ptr<Core> make(const ClientOptions& options, std::vector<Location> locations,
                                      bool quorum);
    Core(const Core&) = delete;
    Core& operator=(const Core&) = delete;

    /// In a forked child the threads are gone and the mutex may be locked, so nothing may be used.
    bool inherited() const { return generation_ != fork_generation(); }
    void check_process() const;
    unsigned generation() const { return generation_; }

    const ClientOptions& options() const { return options_; }
    Reactor& reactor() { return reactor_; }
    Notifier& notifier() { return *notifier_; }
    /// Outside a `Reactor::Section`, only what never changes may be read from these two.
    Deployment& deployment() { return deployment_; }
    Engine& engine() { return engine_; }

    /// Calls `start` with a function, and blocks until the engine has called that once.
    template <class Start>
    void await(Start start) {
        const Reactor::Caller caller{reactor_};
        Reactor::Sleeper sleeper;
        Reactor::Section section{reactor_};
        const auto wake = [this, &sleeper] { reactor_.wake(sleeper); };
        start([&wake] { wake(); });  // One pointer, so handlers that hold it stay small.
        section.wait(sleeper);
    }

private:
    Core(ClientOptions options, std::vector<Location> locations, bool quorum);
    ~Core();

    const ClientOptions options_;
    const unsigned generation_ = fork_generation();
    Worker callbacks_{"redlock-call"};
    std::shared_ptr<Notifier> notifier_;
    Reactor reactor_;
    Deployment deployment_;
    Engine engine_;
};

}  // namespace redlock::detail
