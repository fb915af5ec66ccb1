// Lock two accounts at once, from opposite directions, without deadlock.

#include <atomic>
#include <chrono>
#include <future>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "example.hpp"

using namespace std::chrono_literals;

namespace {

// Stands for a database: each read or write is atomic, but a pair of them is not.
using Balances = std::map<std::string, std::atomic<int>>;

void transfer(const redlock::Client& client, Balances& balances, const std::string& from,
              const std::string& to, int amount) {
    auto accounts = client.multi_mutex({"account:" + from, "account:" + to});
    const std::lock_guard guard{accounts};

    const int from_balance = balances.at(from);
    const int to_balance = balances.at(to);
    std::this_thread::sleep_for(1ms);
    balances.at(from) = from_balance - amount;
    balances.at(to) = to_balance + amount;
}

void pay_100_times(Balances& balances, const std::string& from, const std::string& to, int amount) {
    const auto client = example::connect();
    for (int i = 0; i < 100; ++i) transfer(client, balances, from, to, amount);
}

}  // namespace

int main() try {
    Balances balances;
    balances["shop"] = 1000;
    balances["supplier"] = 1000;

    auto refunds =
        std::async(std::launch::async, [&] { pay_100_times(balances, "supplier", "shop", 2); });
    pay_100_times(balances, "shop", "supplier", 5);
    refunds.get();

    std::cout << "from 1000 each, after 100 payments of 5 and 100 refunds of 2:\n"
              << "shop " << balances["shop"] << ", supplier " << balances["supplier"] << '\n';
    return balances["shop"] == 700 && balances["supplier"] == 1300 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
    return example::report(error);
}
