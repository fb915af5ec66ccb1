// Spread 32 partitions evenly over workers that come and go.
//
// Each worker holds a read lock on one name, so its holders are the roster. From the roster each
// works out its own share. Their rosters may differ for a moment, so only a partition's own mutex
// gives the right to work on it.

#include <array>
#include <chrono>
#include <iostream>
#include <iterator>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>

#include "example.hpp"
#include "process.hpp"

using namespace std::chrono_literals;

namespace {

constexpr std::size_t partition_count = 32;

/// The workers that are alive, by name.
class Roster {
public:
    explicit Roster(const redlock::Client& client)
        : watch_{client.watch("workers", [this](const redlock::LockInfo& lock) {
              const std::lock_guard guard{mutex_};
              names_.clear();
              for (const auto& holder : lock.holders) names_.insert(holder.note);
          })} {}

    /// Deals the partitions out in turn. A worker that is not on the roster gets none.
    bool assigns(std::size_t partition, const std::string& worker) const {
        const std::lock_guard guard{mutex_};
        if (names_.empty()) return false;
        const auto turn = static_cast<std::ptrdiff_t>(partition % names_.size());
        return *std::next(names_.begin(), turn) == worker;
    }

private:
    mutable std::mutex mutex_;
    std::set<std::string> names_;
    redlock::Watch watch_;  // Last, so that its callbacks end before what they use is destroyed.
};

void run_worker(const std::string& name) {
    const redlock::Client client = example::connect();
    redlock::LockOptions options;
    options.lease = 2s;  // The longest that a dead worker keeps its partitions.
    options.note = name;

    const Roster roster{client};
    redlock::Lease membership;
    std::array<redlock::Lease, partition_count> leases;
    for (;; std::this_thread::sleep_for(100ms)) {
        try {
            if (!membership) membership = client.shared_mutex("workers", options).acquire_shared();
            for (std::size_t partition = 0; partition < partition_count; ++partition) {
                redlock::Lease& lease = leases.at(partition);
                if (!roster.assigns(partition, name)) {
                    lease = {};
                } else if (!lease) {
                    const std::string key = "partition:" + std::to_string(partition);
                    lease = client.mutex(key, options).try_acquire();
                }
                // If `lease` is held, consume a batch of the partition here, fenced by its token.
            }
        } catch (const redlock::Error& error) {
            if (error.errc() != redlock::Errc::unavailable) throw;
        }
    }
}

using Workers = std::map<std::string, example::Process>;

/// Waits until every partition has a worker and the shares differ by one at most, and prints them.
void await_balance(const redlock::Client& client, const Workers& workers) {
    const auto start = std::chrono::steady_clock::now();
    for (auto now = start; now < start + 30s; now = std::chrono::steady_clock::now()) {
        std::map<std::string, std::size_t> shares;
        for (const redlock::LockInfo& lock : client.list("partition:*")) {
            for (const auto& holder : lock.holders) ++shares[holder.note];
        }
        std::string text;
        std::size_t total = 0;
        for (const auto& [name, process] : workers) {
            const std::size_t least = partition_count / workers.size();
            if (shares[name] == least || shares[name] == least + 1) total += shares[name];
            text += ", " + name + " has " + std::to_string(shares[name]);
        }
        if (total == partition_count) {
            std::cout << "  after " << (now - start) / 1ms << " ms" << text << '\n';
            return;
        }
        std::this_thread::sleep_for(50ms);
    }
    throw std::runtime_error{"the partitions are not balanced"};
}

}  // namespace

int main() try {
    // The workers of an earlier run may still have their leases.
    const redlock::Client client = example::connect();
    client.shared_mutex("workers").acquire().release();

    Workers workers;
    for (const char* name : {"a", "b", "c"}) {
        std::cout << name << " joins\n";
        workers.try_emplace(name, [name] { run_worker(name); });
        await_balance(client, workers);
    }
    std::cout << "b crashes\n";
    workers.erase("b");
    await_balance(client, workers);
} catch (const std::exception& error) {
    return example::report(error);
}
