#include "verification/sim/simulation.hpp"

#include "lease/protocol/timing.hpp"
#include "verification/sim/user.hpp"

namespace redlock::sim {
namespace {

/// For all calls to end, and all clients to fall silent.
constexpr Duration time_limit = 150s;

/// What the longest extension asks of a server, with rounding.
constexpr Millis longest_extension = std::chrono::ceil<Millis>(with_drift(restart_guard)) + 1ms;

/// How long a waiter's place outlives its last refresh.
constexpr Millis queue_life = 2500ms;

/// Redis counts its uptime in whole seconds, so a server can seem younger by this much.
constexpr Duration uptime_error = 2s;

class Simulation {
public:
    Simulation(std::uint64_t seed, std::ostream* trace) : world_{seed, trace}, plan_{world_, seed} {
        world_.note(plan_.servers, plan_.fresh ? " fresh" : " old", " servers, ", plan_.clients,
                    " clients, lease ", describe(plan_.lease), ", grace ", describe(plan_.grace),
                    plan_.denies_info ? " without INFO" : "", ", permits ", plan_.permits,
                    ", faults until ", describe(plan_.weather.clears_at));
        while (servers_.size() < plan_.servers) {
            servers_.emplace_back(world_, 's' + std::to_string(servers_.size()),
                                  draw_clock(plan_.skew), plan_.fresh ? 0s : 1h, plan_.denies_info);
        }
        while (processes_.size() < plan_.clients) add_client();
        for (std::size_t faults = plan_.calm ? 0 : world_.below(6); faults > 0; --faults) {
            world_.at(world_.up_to(plan_.weather.clears_at), [this] { strike(); });
        }
        for (Server& server : servers_) {
            if (world_.one_in(2)) continue;
            world_.at(world_.up_to(plan_.weather.clears_at), [&server] { server.save(); });
        }
    }

    std::string run() {
        for (User& user : users_) user.start();
        while (world_.violation().empty() && world_.now() < time_limit && world_.step()) {
            checker_.check_losses();
            if (plan_.theme == Plan::Theme::hand_over) check_backing(servers_.front());
        }
        for (const User& user : users_) {
            if (!user.done()) world_.fail("progress: ", user.name(), " is stuck");
        }
        if (world_.now() >= time_limit) world_.fail("left over: a client never falls silent");
        for (Process& process : processes_) check_drained(process);
        for (Server& server : servers_) check_keys(server);
        return world_.violation();
    }

private:
    Millis longest_life() const {
        return std::max(longest_extension, plan_.lease + 2ms) + (plan_.once ? plan_.period : 0ms);
    }

    /// Any two differ in speed by at most 1%.
    Clock draw_clock(Duration most_offset) {
        return {world_.up_to(most_offset), world_.pick({-4950, 0, 4950})};
    }

    void add_client() {
        ClientOptions options;
        options.restart_guard = restart_guard;
        options.grace = plan_.grace;
        options.command_timeout = world_.pick({plan_.lease / 4, 1000ms});
        options.connect_timeout = 2 * options.command_timeout;
        const std::string name = 'c' + std::to_string(processes_.size());
        Process& process = processes_.emplace_back(world_, name, draw_clock(1h), plan_.weather,
                                                   servers_, std::move(options));
        const std::vector<Want> wants = plan_.draw_wants(world_);
        const bool crowded = plan_.theme == Plan::Theme::passing || plan_.crowds_permits();
        const std::size_t threads = crowded ? 2 + world_.below(2) : world_.pick({1U, 1U, 2U});
        for (std::size_t thread = 0; thread < threads; ++thread) {
            add_user(process, std::to_string(thread), wants);
        }
    }

    User& add_user(Process& process, const std::string& thread, std::vector<Want> wants) {
        const auto start_successor = [this](Process* where, const Want& want) {
            Process& host = where != nullptr ? *where : processes_[world_.below(processes_.size())];
            world_.at(world_.now() + world_.up_to(2 * plan_.weather.latency), [this, &host, want] {
                add_user(host, std::to_string(users_.size()), {want}).start();
            });
        };
        return users_.emplace_back(world_, plan_, checker_, process, process.name() + '.' + thread,
                                   std::move(wants), start_successor);
    }

    void strike() {
        Process& process = processes_[world_.below(processes_.size())];
        const std::size_t server = world_.below(servers_.size());
        const Duration duration = world_.up_to(2 * plan_.lease);
        if (plan_.only_restarts) return restart_some();
        switch (world_.below(10)) {
            case 0: return process.crash();
            case 1:
            case 2: return process.freeze(duration);
            case 3: return partition(process.path(server), duration);
            case 4:
                for (Process& each : processes_) partition(each.path(server), duration);
                return;
            case 5:
                for (std::size_t each = 0; each < servers_.size(); ++each) {
                    partition(process.path(each), duration);
                }
                return;
            case 6: return servers_[server].flush_scripts();
            default: return restart(servers_[server], world_.one_in(2) ? 0s : duration);
        }
    }

    /// One server or all, and briefly enough for the holders to outlast it.
    void restart_some() {
        if (world_.now() < next_restart_) return;
        next_restart_ = world_.now() + 700ms;
        const std::size_t first = world_.below(servers_.size());
        for (std::size_t i = world_.one_in(2) ? 1 : servers_.size(); i-- > 0;) {
            restart(servers_[(first + i) % servers_.size()], world_.up_to(100ms));
        }
    }

    void partition(Path& path, Duration duration) {
        const Duration end = world_.now() + duration;
        for (const Direction direction : {to_server, to_client}) {
            if (world_.one_in(4)) continue;
            world_.note(path.client, direction == to_server ? " cannot reach " : " cannot hear ",
                        path.server.name(), " until ", describe(end));
            path.blocked_until[direction] = std::max(path.blocked_until[direction], end);
        }
    }

    void restart(Server& server, Duration downtime) {
        // Tokens survive a loss of data only if the clocks agree to within the outage.
        for (const Server& other : servers_) {
            downtime = std::max(downtime, other.clock() - server.clock() + 5ms);
        }
        if (!server.up() || downtime > 2 * plan_.lease) return;
        server.crash();
        world_.at(world_.now() + downtime, [this, &server] {
            server.start();
            // This is always so for a single server.
            const bool all_young = std::all_of(servers_.begin(), servers_.end(), [&](auto& each) {
                return world_.now() - each.started() < restart_guard + uptime_error;
            });
            const bool unguarded = all_young || plan_.denies_info || plan_.lease > restart_guard;
            if (unguarded) {
                checker_.forget_until(world_.now() + longest_life(), plan_.grace == 0ms);
            }
        });
    }

    // A lease that outlasts its key seldom meets a second holder, so this does not wait for one.
    void check_backing(Server& server) {
        if (!server.up() || checker_.forgetful()) return;
        for (const Holding& holding : checker_.holdings()) {
            if (!holding.valid()) continue;
            Millis left{};
            for (const auto& [key, life] : server.store().lifetimes()) {
                if (key == holding.lease->spec->key) left = Millis{life};
            }
            if (holding.lease->deadline() - holding.process.now() > left + 1ms) {
                world_.fail("backing: ", holding.user, "'s lease outlasts its key");
            }
        }
    }

    void check_drained(Process& process) {
        if (process.crashed()) return;
        process.engine().session.releases.when_drained([this] { ++drained_; });
        if (std::exchange(drained_, 0) == 0) {
            world_.fail("left over: ", process.name(), " counts a release as under way");
        }
    }

    // After faults a key may stay for its lease. Otherwise only a period's mark may, or a claim.
    void check_keys(Server& server) {
        const bool may_stay = !plan_.calm || plan_.theme == Plan::Theme::period ||
                              plan_.theme == Plan::Theme::transfer;
        for (const auto& [key, life] : server.store().lifetimes()) {
            if (contains(key, "}token") || contains(key, "}life")) continue;
            if (contains(key, "}reclaimed") && life > 0) continue;
            const Millis longest = contains(key, "}held:") ? longest_life() + 1s
                                   : contains(key, marker) ? queue_life
                                                           : longest_life();
            if (!may_stay || life < 0 || life > longest.count()) {
                world_.fail("left over: ", key, " on ", server.name(), ", with PTTL ", life);
            }
        }
    }

    // Leases and tickets have timers, and so go before the processes.
    World world_;
    Plan plan_;
    std::deque<Server> servers_;
    std::deque<Process> processes_;
    Checker checker_{world_};
    std::deque<User> users_;
    Duration next_restart_{};
    int drained_ = 0;
};

}  // namespace

std::string simulate(std::uint64_t seed, std::ostream* trace) {
    return Simulation{seed, trace}.run();
}

}  // namespace redlock::sim
