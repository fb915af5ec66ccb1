// RedLock on five servers, which carries on when two of them are killed.

#include <chrono>
#include <csignal>
#include <iostream>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "example.hpp"

using namespace std::chrono_literals;

namespace {

std::vector<std::string> five_from(const char* variable) {
    const char* value = std::getenv(variable);
    std::istringstream text{value != nullptr ? value : ""};
    std::vector<std::string> words{std::istream_iterator<std::string>{text}, {}};
    if (words.size() != 5) throw std::runtime_error{"start this with: examples/run quorum"};
    return words;
}

void kill_server(std::size_t index) {
    kill(std::stoi(five_from("THROWAWAY_PIDS")[index]), SIGKILL);
    std::cout << "killed " << five_from("THROWAWAY_URLS")[index] << '\n';
}

// Any three grants make a lock, and the two servers that are killed may be among those three. A
// renewal copies the lock to the servers that were not ready.
void await_all_five(const redlock::Client& client, redlock::Lease& lease) {
    for (int tries = 0; client.inspect("payout").holders.at(0).servers < 5; ++tries) {
        if (tries == 200 || !lease.extend(30s)) throw std::runtime_error{"a server is down"};
        std::this_thread::sleep_for(50ms);
    }
}

}  // namespace

int main() try {
    redlock::ClientOptions options;
    // Only because these servers are seconds old and never restart. Keep the default elsewhere.
    options.restart_guard = 0s;
    const auto client = redlock::Client::quorum(five_from("THROWAWAY_URLS"), options);
    const auto payout = client.mutex("payout");

    auto lease = payout.acquire();
    await_all_five(client, lease);
    std::cout << "5 of 5 servers: locked, with token " << lease.token() << '\n';

    kill_server(0);
    kill_server(1);
    if (!lease.extend(60s)) return EXIT_FAILURE;
    std::cout << "3 of 5 servers: extended the lease\n";
    lease.release();
    lease = payout.acquire();
    std::cout << "3 of 5 servers: locked again, with token " << lease.token() << '\n';
    lease.release();

    kill_server(2);
    try {
        lease = payout.try_acquire_for(500ms);
        return EXIT_FAILURE;
    } catch (const redlock::Error& error) {
        std::cout << "2 of 5 servers: " << error.what() << '\n';
    }
} catch (const std::exception& error) {
    return example::report(error);
}
