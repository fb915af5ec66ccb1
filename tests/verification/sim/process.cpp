#include "verification/sim/process.hpp"

namespace redlock::sim {
namespace {

/// A server's port is its number, from 1.
std::vector<Location> locations_of(const std::deque<Server>& servers) {
    std::vector<Location> locations;
    for (const Server& server : servers) {
        const auto port = static_cast<std::uint16_t>(locations.size() + 1);
        locations.push_back({Location::Scheme::single, {{server.name(), port}}});
    }
    return locations;
}

std::shared_ptr<LeaseCommons> commons_on(Runtime& runtime) {
    return std::make_shared<LeaseCommons>(std::make_shared<Notifier>(
        nullptr, [&runtime](const JobPtr& job) { runtime.after(0s, [job] { job->run(); }); }));
}

}  // namespace

Process::Process(World& world, std::string name, Clock clock, const Weather& weather,
                 std::deque<Server>& servers, ClientOptions options)
    : Runtime{world.below(SIZE_MAX)},
      world_{world},
      name_{std::move(name)},
      clock_{clock},
      options_{std::move(options)},
      deployment_{*this, options_, locations_of(servers), servers.size() > 1},
      engine_{deployment_, {name_, "1@sim"}, commons_on(*this)} {
    for (Server& server : servers) {
        paths_.push_back(
            {world, weather, server, name_, [this](Task task) { run(std::move(task)); }});
    }
}

std::shared_ptr<Stream> Process::dial(Addresses addresses, std::unique_ptr<TlsSession>,
                                      Stream::Listener& listener) {
    return connect(paths_[std::stoul(addresses[0]) - 1], listener);
}

void Process::offload(Thread, Task work, Task then) {
    work();
    after(0s, std::move(then));
}

void Process::run(Task task) {
    if (crashed_) return;
    if (frozen_) return backlog_.push_back(std::move(task));
    task();
    run_due();
    if (next_due() == never) return;
    const Duration due = clock_.reaches(next_due().time_since_epoch());
    if (due >= alarm_) return;
    alarm_ = due;
    world_.at(due, [this, due] {
        if (alarm_ == due) run([this] { alarm_ = Duration::max(); });
    });
}

void Process::freeze(Duration duration) {
    if (std::exchange(frozen_, true)) return;
    world_.note(name_, " freezes");
    world_.at(world_.now() + duration, [this] { thaw(); });
}

void Process::thaw() {
    world_.note(name_, " thaws");
    frozen_ = false;
    // Either its sockets or its timers are seen to first.
    if (world_.one_in(2)) run([] {});
    run([this] {
        for (const Task& task : std::exchange(backlog_, {})) task();
    });
}

void Process::crash() {
    world_.note(name_, " crashes");
    crashed_ = true;
}

}  // namespace redlock::sim
