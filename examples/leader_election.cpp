// Elect a leader whose address the others can read, and a new one when it crashes.

#include <chrono>
#include <condition_variable>
#include <iostream>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include "example.hpp"
#include "process.hpp"

using namespace std::chrono_literals;

namespace {

/// One write, so that the lines of different processes do not mix.
void say(const std::string& line) { std::cout << line + '\n' << std::flush; }

/// Empty between two leaders.
std::string leader_address(const redlock::LockInfo& lock) {
    return lock.holders.empty() ? "" : lock.holders.front().note;
}

void run_node(const std::string& address) {
    const redlock::Client client = example::connect();
    const redlock::Watch watch = client.watch("leader", [&](const redlock::LockInfo& lock) {
        const std::string leader = leader_address(lock);
        if (!leader.empty() && leader != address) say(address + " follows " + leader);
    });

    redlock::LockOptions options;
    options.lease = 1s;      // The longest that a dead leader goes unreplaced.
    options.note = address;  // Others can read it for as long as this node holds the lock.
    const auto leadership = client.mutex("leader", options).acquire();

    // The token serves as the term: followers ignore orders from a lower one.
    say(address + " is elected for term " + std::to_string(leadership.token()));
    while (leadership.held()) std::this_thread::sleep_for(100ms);
}

/// Follows the leader without standing for election, as a user of the service would.
class Follower {
public:
    std::string await_leader_after(const std::string& previous) {
        std::unique_lock guard{mutex_};
        const auto replaced = [&] { return !leader_.empty() && leader_ != previous; };
        if (!changed_.wait_for(guard, 30s, replaced)) throw std::runtime_error{"no new leader"};
        return leader_;
    }

private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::string leader_;
    // Declared last, so that the callbacks end before what they use is destroyed.
    redlock::Watch watch_ =
        example::connect().watch("leader", [this](const redlock::LockInfo& lock) {
            const std::lock_guard guard{mutex_};
            leader_ = leader_address(lock);
            changed_.notify_all();
        });
};

}  // namespace

int main() try {
    // The last leader of an earlier run may still have its lease.
    example::connect().mutex("leader").acquire().release();

    std::map<std::string, example::Process> nodes;
    for (const char* address : {"node-1:7000", "node-2:7000", "node-3:7000"}) {
        nodes.try_emplace(address, [address] { run_node(address); });
    }

    // Kill the node at each address learnt. If that were not the leader, no new one would follow.
    Follower follower;
    for (std::string leader; !nodes.empty();) {
        leader = follower.await_leader_after(leader);
        say("a user of the service learns that " + leader + " leads");
        std::this_thread::sleep_for(300ms);
        if (nodes.erase(leader) == 0) throw std::runtime_error{"no live node is at " + leader};
        say(leader + " crashes without releasing the lock");
    }
} catch (const std::exception& error) {
    return example::report(error);
}
