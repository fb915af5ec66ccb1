#pragma once

#include <deque>
#include <string>
#include <vector>

#include "lease/engine.hpp"
#include "verification/sim/network.hpp"

namespace redlock::sim {

/// A client's process: the library's layers, on a runtime of simulated time and network.
class Process final : public Runtime {
public:
    Process(World& world, std::string name, Clock clock, const Weather& weather,
            std::deque<Server>& servers, ClientOptions options);
    ~Process() override { drop_tasks(); }

    Time now() const override { return Time{clock_.read(world_.now())}; }
    Millis wall_clock() const override { return std::chrono::floor<Millis>(world_.now()); }
    void look_up(const Endpoint& endpoint, LookedUp then) override {
        then({{std::to_string(endpoint.port)}});
    }
    std::shared_ptr<Stream> dial(Addresses addresses, std::unique_ptr<TlsSession> tls,
                                 Stream::Listener& listener) override;
    void offload(Thread thread, Task work, Task then) override;

    const std::string& name() const { return name_; }
    Engine& engine() { return engine_; }
    Path& path(std::size_t server) { return paths_[server]; }

    /// Runs `task` and then all that is due, at once or after the freeze.
    void run(Task task);
    void freeze(Duration duration);
    void crash();
    bool crashed() const { return crashed_; }
    /// Whether it has had the chance to do all that is due.
    bool caught_up() const { return !crashed_ && !frozen_ && next_due() > now(); }

private:
    void thaw();

    World& world_;
    std::string name_;
    Clock clock_;
    std::deque<Path> paths_;
    bool frozen_ = false;
    bool crashed_ = false;
    std::vector<Task> backlog_;
    Duration alarm_ = Duration::max();

    const ClientOptions options_;
    Deployment deployment_;
    Engine engine_;
};

}  // namespace redlock::sim
