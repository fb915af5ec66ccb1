// Elect a leader among three processes, and a new one when it crashes.

#include <chrono>
#include <csignal>
#include <iostream>
#include <thread>
#include <vector>

#include "example.hpp"
#include "process.hpp"

using namespace std::chrono_literals;

namespace {

void stand_for_election(int node) {
    redlock::LockOptions options;
    options.lease = 1s;  // The longest that a dead leader goes unreplaced.
    const auto leadership = example::connect().mutex("leader", options).acquire();

    // The token serves as the term: followers ignore orders from a lower one.
    std::cout << "node " << node << " leads, in term " << leadership.token() << std::endl;
    for (int beat = 0; beat < 3 && leadership.held(); ++beat) std::this_thread::sleep_for(100ms);

    std::cout << "node " << node << " crashes without releasing the lock" << std::endl;
    std::raise(SIGKILL);
}

}  // namespace

int main() try {
    example::connect().ping();

    std::vector<example::Process> nodes;
    for (const int node : {1, 2, 3}) nodes.emplace_back([node] { stand_for_election(node); });
    for (auto& node : nodes) node.wait();
} catch (const std::exception& error) {
    return example::report(error);
}
