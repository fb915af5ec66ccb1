#include "schedule.hpp"

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "support/eventually.hpp"

namespace redlock::faults {
namespace {

using test::Deployment;
using test::Flow;
using test::Topology;
using Indices = std::vector<std::size_t>;

struct Fault {
    const char* name;
    /// Makes the fault, and heals it.
    std::function<void()> run;
    /// Whether it can give two holders, together with a fault of a worker.
    bool forgets = false;
};

// From a blip to longer than a lease.
void linger(Dice& dice) { std::this_thread::sleep_for(dice.millis(50, 1'400)); }

std::vector<Fault> worker_faults(Crew& crew, Dice& dice) {
    return {
        {"overtake_holder", [&] { crew.overtake_a_holder(); }},
        {"kill_worker", [&] { crew.replace(dice.between(long_lived_workers, worker_count - 1)); }},
        {"freeze_worker",
         [&] {
             auto& worker = crew.worker(dice.between(0, worker_count - 1));
             worker.freeze();
             linger(dice);
             worker.thaw();
         }},
    };
}

class ServerFaults {
public:
    ServerFaults(Deployment& deployment, const Crew& crew, Dice& dice)
        : deployment_{deployment}, crew_{crew}, dice_{dice} {}

    std::vector<Fault> all() {
        std::vector<Fault> faults{
            {"freeze_server", [this] { freeze_servers(); }},
            {"partition_worker", [this] { partition_worker(); }},
            {"lose_replies", [this] { lose_replies(); }},
            {"slow_link", [this] { slow_links(); }},
            {"flush_scripts",
             [this] {
                 deployment_.command_on_masters({"SCRIPT", "FLUSH"});
             }},
        };
        if (is(Topology::single)) {
            faults.push_back({"restart", [this] { restart({0}); }, true});
        } else if (is(Topology::quorum)) {
            faults.push_back({"restart_minority", [this] { restart_members(2); }});
            faults.push_back({"restart_majority", [this] { restart_members(4); }});
        } else {
            faults.push_back({"planned_failover", [this] { planned_failover(); }});
            faults.push_back({"crash_failover", [this] { crash_failover(); }, true});
            faults.push_back({"split_brain", [this] { split_brain(); }, true});
        }
        if (is(Topology::sentinel))
            faults.push_back({"kill_sentinel", [this] { kill_sentinel(); }});
        if (is(Topology::cluster)) faults.push_back({"reshard", [this] { reshard(); }});
        return faults;
    }

    /// Those that make a server forget, and partitions. None excuses an overlap.
    std::vector<Fault> for_recovery() {
        std::vector<Fault> faults{{"partition_worker", [this] { partition_worker(); }}};
        const auto add = [&](const char* name, const std::function<void()>& run) {
            faults.push_back({name, [this, run] {
                                  await_grants();
                                  run();
                              }});
        };
        add("restart", [this] { restart(owners_of_a_lock()); });
        add("restart_from_snapshot", [this] { restart_from_snapshot(owners_of_a_lock()); });
        if (is(Topology::quorum)) add("restart_minority", [this] { restart({0, 1}); });
        if (is(Topology::sentinel) || is(Topology::cluster)) {
            add("crash_failover", [this] { crash_failover(); });
            add("split_brain", [this] { split_brain(); });
        }
        return faults;
    }

private:
    bool is(Topology topology) const { return deployment_.topology() == topology; }
    std::string some_key() { return "lock:" + dice_.lock_name(); }

    std::size_t master_of(const std::string& key) const {
        return deployment_.index_of(*deployment_.owners(key).at(0));
    }

    Indices pick(std::size_t count, std::size_t out_of) {
        Indices indices(out_of);
        std::iota(indices.begin(), indices.end(), 0);
        std::shuffle(indices.begin(), indices.end(), dice_.engine());
        indices.resize(count);
        return indices;
    }

    // A lock's master, or up to a bare majority of a quorum.
    Indices victims() {
        if (is(Topology::quorum)) return pick(1 + dice_.below(3), deployment_.size());
        return {master_of(some_key())};
    }

    void freeze_servers() {
        const auto indices = victims();
        for (const auto index : indices) deployment_.server(index).freeze();
        linger(dice_);
        deployment_.thaw();
    }

    // What the worker sends meanwhile arrives when the partition heals, long after it gave up.
    void partition_worker() {
        const auto address = source_address(dice_.between(0, worker_count - 1));
        for (const auto index : victims()) deployment_.proxy(index).hold_sources({address});
        linger(dice_);
        deployment_.heal();
    }

    void lose_replies() {
        const auto indices = victims();
        for (const auto index : indices) deployment_.proxy(index).hold(Flow::replies);
        linger(dice_);
        for (const auto index : indices) deployment_.proxy(index).cut();
        deployment_.heal();
    }

    void slow_links() {
        for (const auto index : victims()) {
            deployment_.proxy(index).delay(Flow::both, dice_.millis(10, 140));
        }
        linger(dice_);
        deployment_.heal();
    }

    void restart(const Indices& indices) {
        for (const auto index : indices) deployment_.server(index).kill();
        // Short, or the leases that the servers forgot would be over before they are back.
        std::this_thread::sleep_for(dice_.millis(0, 200));
        for (const auto index : indices) deployment_.server(index).restart();
    }

    Indices owners_of_a_lock() {
        deployment_.settle();
        Indices indices;
        for (const auto* owner : deployment_.owners(some_key())) {
            indices.push_back(deployment_.index_of(*owner));
        }
        return indices;
    }

    void restart_from_snapshot(const Indices& indices) {
        for (const auto index : indices) deployment_.server(index).save();
        linger(dice_);
        restart(indices);
        for (const auto index : indices) deployment_.server(index).discard_snapshot();
    }

    // A fault within the grace of the last one would find few locks held.
    void await_grants() const {
        for (const std::string name : lock_names) {
            const auto before = crew_.value(name);
            test::wait_for(
                "the workers to go on", [&] { return crew_.value(name) > before + 1; },
                3 * test::patience);
        }
    }

    // The guard does not cover a set whose servers are all young, so the last one is left to age.
    void restart_members(std::size_t count) {
        const auto last = deployment_.size() - 1;
        test::wait_for("a server to outlive the guard", [&] {
            const std::chrono::seconds up{
                std::stoi(deployment_.server(last).info("uptime_in_seconds"))};
            return up > lease_length + std::chrono::seconds{1};
        });
        restart(pick(count, last));
    }

    // The replica has every write when it takes over.
    void planned_failover() {
        deployment_.settle();
        deployment_.failover(some_key());
        deployment_.settle();
    }

    // The master dies with writes that its replica never saw.
    void crash_failover() {
        deployment_.settle();
        const auto key = some_key();
        const auto master = master_of(key);
        deployment_.isolate(master);
        std::this_thread::sleep_for(dice_.millis(50, 400));
        deployment_.server(master).kill();
        deployment_.proxy(master).cut();
        deployment_.heal();
        deployment_.failover(key);
        deployment_.server(master).restart();
        deployment_.settle();
    }

    // The replica is promoted while workers can still reach the old master.
    void split_brain() {
        deployment_.settle();
        const auto key = some_key();
        deployment_.isolate(master_of(key));
        deployment_.failover(key);
        linger(dice_);
        deployment_.heal();
        deployment_.settle();
    }

    void kill_sentinel() {
        auto& sentinel = deployment_.sentinel(dice_.below(3));
        sentinel.kill();
        linger(dice_);
        sentinel.restart();
    }

    void reshard() {
        deployment_.settle();
        const auto key = some_key();
        deployment_.begin_migration(key);
        std::this_thread::sleep_for(dice_.millis(0, 500));
        deployment_.migrate_key(key);
        linger(dice_);
        deployment_.finish_migration();
    }

    Deployment& deployment_;
    const Crew& crew_;
    Dice& dice_;
};

// Like cards from a deck: every fault comes once before any comes again.
void deal(std::vector<Fault> deck, Dice& dice, const Recorder& history,
          std::chrono::milliseconds longest_rest, const std::function<bool()>& enough) {
    for (std::size_t dealt = 0; dealt < deck.size() || !enough(); ++dealt) {
        if (dealt % deck.size() == 0) std::shuffle(deck.begin(), deck.end(), dice.engine());
        const Fault& fault = deck[dealt % deck.size()];
        std::this_thread::sleep_for(dice.millis(100, static_cast<int>(longest_rest.count())));
        const Time from = now();
        try {
            fault.run();
        } catch (const std::exception& error) {
            throw std::runtime_error{std::string{fault.name} + ": " + error.what()};
        }
        history.add("fault", fault.name, from, now(), fault.forgets ? "forgets" : "keeps");
    }
}

}  // namespace

void run_schedule(Deployment& deployment, Crew& crew, const Recorder& history, unsigned seed,
                  std::chrono::seconds length, Trial trial) {
    const auto end = std::chrono::steady_clock::now() + length;
    std::atomic<bool> abandoned{false};
    auto servers = std::async(std::launch::async, [&] {
        Dice dice{seed, 0};
        ServerFaults faults{deployment, crew, dice};
        deal(trial == Trial::unpaused ? faults.for_recovery() : faults.all(), dice, history,
             lease_length, [&] { return abandoned || std::chrono::steady_clock::now() >= end; });
    });
    if (trial == Trial::unpaused) return servers.get();
    Dice dice{seed, 1};
    try {
        deal(worker_faults(crew, dice), dice, history, 3 * lease_length, [&] {
            return servers.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
        });
    } catch (...) {
        abandoned = true;
        servers.get();  // A server fault that could not be healed is the likelier cause.
        throw;
    }
    servers.get();
}

}  // namespace redlock::faults
