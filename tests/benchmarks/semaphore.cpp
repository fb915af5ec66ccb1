#include <algorithm>
#include <atomic>
#include <future>

#include "library.hpp"

namespace bench {

Figures flood(const Settings& settings) {
    const auto client = connect_to(settings);
    const auto semaphore = client.semaphore("flooded", amount(settings, "permits"));
    const auto wait = milliseconds(settings, "wait_ms");
    const auto run = milliseconds(settings, "run_ms");
    const auto gap = std::chrono::nanoseconds{std::chrono::seconds{1}} /
                     std::max(whole(settings, "asks_a_second"), 1);
    std::atomic<int> served{0};
    std::atomic<int> waiting{0};
    Releaser releaser{milliseconds(settings, "hold_ms")};
    wait_for_start();

    const auto count_from = Clock::now() + milliseconds(settings, "warm_ms");
    const auto end = count_from + run;
    const auto finish = [&](redlock::AcquireResult result) {
        if (auto lease = result.error() ? redlock::Lease{} : result.get()) {
            const auto now = Clock::now();
            if (now >= count_from && now < end) ++served;
            releaser.add(std::move(lease));
        }
        --waiting;
    };
    // Requests keep to a timetable, so a slow client is not asked less often.
    for (auto due = Clock::now(); due < end; due += gap) {
        std::this_thread::sleep_until(due);
        ++waiting;
        semaphore.async_acquire(wait, finish).detach();
    }
    std::this_thread::sleep_until(end);
    client.close();
    poll_until([&] { return waiting == 0; });
    return {{"served_a_second", served / seconds(run)}};
}

Figures last_permit(const Settings& settings) {
    const auto permits = amount(settings, "permits");
    redlock::LockOptions options;
    options.auto_renew = false;  // Renewals would add to the servers' time in scripts.
    options.lease = std::chrono::hours{1};
    const auto filler = connect_to(settings).semaphore("full", permits, options);
    keep_leases(permits - 1, [&](std::size_t) { return filler; });
    // Another client, which cannot know which permits the first one has.
    const auto semaphore = connect_to(settings).semaphore("full", permits, options);
    wait_for_start();

    double refused = 0;
    for (int i = 0; i < whole(settings, "tries"); ++i) {
        const auto lease = semaphore.try_acquire();
        if (!lease) ++refused;
    }
    return {{"refused", refused}};
}

Figures rush(const Settings& settings) {
    const auto permits = amount(settings, "permits");
    std::vector<redlock::Client> clients;
    do {
        clients.push_back(connect_to(settings));
    } while (clients.size() < amount(settings, "clients"));

    std::vector<std::future<redlock::Lease>> tries;
    std::promise<void> start;  // Destroyed first, which frees the threads on a throw.
    const auto started = start.get_future().share();
    for (std::size_t i = 0; i < permits; ++i) {
        const auto semaphore = clients[i % clients.size()].semaphore("rushed", permits);
        tries.push_back(std::async(std::launch::async, [semaphore, started] {
            started.wait();
            return semaphore.try_acquire();
        }));
    }
    wait_for_start();
    start.set_value();

    std::vector<redlock::Lease> granted;  // All are kept, so that no try gets a returned permit.
    for (auto& attempt : tries) {
        if (auto lease = attempt.get()) granted.push_back(std::move(lease));
    }
    return {{"granted", static_cast<double>(granted.size())}};
}

}  // namespace bench
