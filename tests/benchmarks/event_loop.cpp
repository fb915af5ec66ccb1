#include <list>

#include <asio/bind_executor.hpp>
#include <asio/io_context.hpp>
#include <redlock/asio.hpp>

#include "workload.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

/// Orders on one thread, each of which locks a name of its own and releases it, again and again.
class Orders {
public:
    Orders(const redlock::Client& client, int count) {
        for (int i = 0; i < count; ++i)
            mutexes_.push_back(client.mutex("own:" + std::to_string(i)));
    }

    Figures run(Clock::duration duration) {
        end_ = Clock::now() + duration;
        for (const redlock::Mutex& mutex : mutexes_) take(mutex);
        loop_.run();
        return {{"acquisitions", acquisitions_}};
    }

private:
    void take(const redlock::Mutex& mutex) {
        if (Clock::now() >= end_) return;
        const auto again = asio::bind_executor(loop_, [this, &mutex](redlock::ReleaseStatus) {
            ++acquisitions_;
            take(mutex);
        });
        const auto use = [again](std::error_code error, redlock::Lease lease) {
            if (error) throw std::system_error{error};
            lease.check();
            redlock::async_release(std::move(lease), again);
        };
        redlock::async_acquire(mutex, 10s, asio::bind_executor(loop_, use));
    }

    asio::io_context loop_;
    std::list<redlock::Mutex> mutexes_;
    Clock::time_point end_;
    double acquisitions_ = 0;
};

}  // namespace

Figures event_loop(const Settings& settings) {
    const redlock::Client client{url_of(whole(settings, "port"))};
    client.mutex("warm-up").acquire().release();
    Orders orders{client, whole(settings, "orders")};
    wait_for_start();
    return orders.run(milliseconds(settings, "run_ms"));
}

Figures frozen_loop(const Settings& settings) {
    const redlock::Client client{url_of(whole(settings, "port"))};
    asio::io_context loop;
    std::vector<redlock::Lease> leases;
    for (int i = 0; i < 2 * whole(settings, "orders"); ++i) {
        redlock::async_acquire(
            client.mutex("held:" + std::to_string(i)), 10s,
            asio::bind_executor(loop, [&](std::error_code, redlock::Lease lease) {
                lease.check();
                leases.push_back(std::move(lease));
            }));
    }
    loop.run();
    wait_for_start();

    Clock::duration longest_call{};
    Clock::duration longest_wait{};
    const auto timed = [&](const auto& call) {
        const auto start = Clock::now();
        call();
        longest_call = std::max(longest_call, Clock::now() - start);
    };
    const auto ignore = asio::bind_executor(loop, [](auto&&...) {});
    for (std::size_t i = 0; i < leases.size(); i += 2) {
        const auto ended = asio::bind_executor(loop, [&, asked = Clock::now()](auto&&...) {
            longest_wait = std::max(longest_wait, Clock::now() - asked);
        });
        timed([&] { redlock::async_acquire(client.mutex(std::to_string(i)), 100ms, ended); });
        timed([&] { redlock::async_wait_lost(leases[i].view(), ignore); });
        timed([&] { redlock::async_extend(leases[i], 1min, ignore); });
        timed([&] { redlock::async_release(std::move(leases[i]), ignore); });
        timed([&] { leases[i + 1] = {}; });
    }
    loop.restart();
    loop.run();
    return {{"longest_call", seconds(longest_call)}, {"longest_wait", seconds(longest_wait)}};
}

}  // namespace bench
