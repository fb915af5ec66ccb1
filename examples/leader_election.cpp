// Elect a leader whose address the others can read, and a new one when it crashes.

#include <chrono>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>

#include "example.hpp"
#include "process.hpp"

using namespace std::chrono_literals;

namespace {

/// One write, so that the lines of different processes do not mix.
void say(const std::string& line) { std::cout << line + '\n' << std::flush; }

void run_node(const std::string& address) {
    redlock::LockOptions options;
    options.lease = 1s;      // The longest that a dead leader goes unreplaced.
    options.note = address;  // Others can read it for as long as this node leads.
    example::connect().election("leader", options).run([&](const redlock::Term& term) {
        // Whoever takes the leader's orders should refuse those with a lower token.
        say(address + " is elected with token " + std::to_string(term.token()));
        while (term.wait_for(200ms)) say(address + " hands out work");
    });
}

/// Finds the leader without standing for election, as a user of the service would.
redlock::HolderInfo await_leader_after(const redlock::Election& election, std::uint64_t token) {
    for (int tries = 0; tries < 300; ++tries) {
        const auto leader = election.leader();
        if (leader && leader->token > token) return *leader;
        std::this_thread::sleep_for(100ms);
    }
    throw std::runtime_error{"no new leader"};
}

}  // namespace

int main() try {
    // The last leader of an earlier run may still have its lease.
    example::connect().mutex("leader").acquire().release();

    std::map<std::string, example::Process> nodes;
    for (const char* address : {"node-1:7000", "node-2:7000", "node-3:7000"}) {
        nodes.try_emplace(address, [address] { run_node(address); });
    }

    // Kill the node at each address learnt. If that were not the leader, no new one would follow.
    const redlock::Election election = example::connect().election("leader");
    for (redlock::HolderInfo leader; !nodes.empty();) {
        leader = await_leader_after(election, leader.token);
        say("a user of the service learns that " + leader.note + " leads");
        std::this_thread::sleep_for(300ms);
        if (nodes.erase(leader.note) == 0) throw std::runtime_error{"no node is at " + leader.note};
        say(leader.note + " crashes without resigning");
    }
} catch (const std::exception& error) {
    return example::report(error);
}
