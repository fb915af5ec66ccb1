// Sell to 16 buyer processes: without a lock, with one, and with finer ones.

#include <chrono>
#include <csignal>
#include <functional>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "example.hpp"
#include "process.hpp"
#include "store.hpp"

using namespace std::chrono_literals;
using example::Store;

namespace {

constexpr unsigned buyers = 16;

// Takes whatever lock guards a row of the store.
using LockRow = std::function<redlock::Lease(const redlock::Client&, std::size_t row)>;

redlock::Lease no_lock(const redlock::Client& /*client*/, std::size_t /*row*/) { return {}; }

redlock::Lease global_lock(const redlock::Client& client, std::size_t /*row*/) {
    return client.mutex("shop").acquire();
}

redlock::Lease item_lock(const redlock::Client& client, std::size_t item) {
    return client.mutex("item:" + std::to_string(item)).acquire();
}

redlock::Lease segment_lock(const redlock::Client& client, std::size_t segment) {
    return client.striped_mutex("segment", 64).stripe(segment).acquire();
}

// One buyer, who buys from random rows until all are sold out.
void buy(const redlock::Client& client, Store& store, const LockRow& lock, unsigned seed) {
    std::minstd_rand random{seed};
    std::vector<std::size_t> rows(store.rows());
    std::iota(rows.begin(), rows.end(), 0);

    while (!rows.empty()) {
        std::swap(rows[random() % rows.size()], rows.back());
        const std::size_t row = rows.back();

        const redlock::Lease lease = lock(client, row);
        if (const int stock = store.read_stock(row); stock > 0) {
            store.write_sale(row, stock - 1, lease.token());
        } else {
            rows.pop_back();
        }
    }
}

// Lets all the buyers in at once. Returns the sales a second, from then to the last sale.
int rush(Store& store, const LockRow& lock) {
    const auto opening = Store::Clock::now() + 200ms;
    std::vector<example::Process> crowd;
    for (unsigned buyer = 1; buyer <= buyers; ++buyer) {
        crowd.emplace_back([&] {
            const auto client = example::connect();
            client.ping();
            std::this_thread::sleep_until(opening);
            buy(client, store, lock, buyer);
        });
    }
    for (auto& buyer : crowd) buyer.wait();
    return static_cast<int>(store.sold() / ((store.last_sale() - opening) / 1.0s));
}

// Starts a line of the report. True if exactly the stock was sold.
bool print_sold(const char* label, const Store& store) {
    const int excess = store.sold() - store.initial_stock();
    std::cout << "  " << std::left << std::setw(28) << label << "sold " << store.sold() << " of "
              << store.initial_stock();
    if (excess > 0) std::cout << ", oversold by " << excess;
    if (excess == 0) std::cout << ", exactly the stock";
    return excess == 0;
}

bool one_item(const char* label, const LockRow& lock) {
    const auto store = Store::open(1, 100);
    rush(*store, lock);
    const bool exact = print_sold(label, *store);
    std::cout << '\n';
    return exact;
}

// No lock can stop a paused process from writing when it wakes. The store's token check can.
bool frozen_holder() {
    const auto store = Store::open(1, 100);
    example::Process holder{[&] {
        redlock::LockOptions options;
        options.lease = 1s;
        const auto lease = example::connect().mutex("item:0", options).acquire();
        const int stock = store->read_stock(0);
        std::raise(SIGSTOP);
        const bool accepted = store->write_sale(0, stock - 1, lease.token());
        std::cout << "    one buyer locked, read a stock of " << stock
                  << ", and froze past its lease;\n"
                  << "    when it woke, the store " << (accepted ? "accepted" : "refused")
                  << " its stale token " << lease.token() << '\n';
    }};
    holder.wait();
    rush(*store, item_lock);

    print_sold("the lock, a frozen holder", *store);
    std::cout << std::endl;
    holder.thaw();
    holder.wait();
    return store->sold() == store->initial_stock() && store->read_stock(0) == 0;
}

bool timed(const char* label, std::size_t rows, const LockRow& lock) {
    const auto store = Store::open(rows, 1280 / static_cast<int>(rows));
    const int rate = rush(*store, lock);
    const bool exact = print_sold(label, *store);
    std::cout << ", " << std::right << std::setw(5) << rate << " sales/s\n";
    return exact;
}

}  // namespace

int main() try {
    example::connect().ping();

    std::cout << buyers
              << " buyer processes rush one item. A sale reads the stock, then writes it.\n";
    one_item("no lock", no_lock);
    bool exact = one_item("the lock", item_lock);
    exact &= frozen_holder();

    std::cout << "\nA sale holds its lock for about 1 ms, so finer locks sell faster.\n";
    exact &= timed("8 items, one global lock", 8, global_lock);
    exact &= timed("8 items, a lock for each", 8, item_lock);
    exact &= timed("1 item in 64 segments", 64, segment_lock);
    return exact ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
    return example::report(error);
}
