#include "library.hpp"

#include <future>

namespace bench {

redlock::Client connect_to(const Settings& settings, redlock::ClientOptions options) {
    std::vector<std::string> urls;
    for (const int port : ports(settings)) urls.push_back(url_of(port));
    options.restart_guard = {};  // The servers have only just started.
    const auto client = urls.size() == 1 ? redlock::Client{urls.front(), options}
                                         : redlock::Client::quorum(urls, options);
    client.ping();
    return client;
}

const std::vector<redlock::Lease>& keep_leases(
    std::size_t count, const std::function<redlock::Acquirable(std::size_t)>& lock) {
    auto& leases = *new std::vector<redlock::Lease>;
    leases.reserve(count);
    // In batches: one at a time, 100,000 round trips would outlast the run.
    while (leases.size() < count) {
        std::vector<std::future<redlock::AcquireResult>> batch;
        for (auto i = leases.size(); i < count && batch.size() < 200; ++i) {
            std::promise<redlock::AcquireResult> done;
            batch.push_back(done.get_future());
            auto keep = [done = std::move(done)](redlock::AcquireResult result) mutable {
                done.set_value(std::move(result));
            };
            lock(i).async_acquire(std::chrono::minutes{1}, std::move(keep)).detach();
        }
        for (auto& result : batch) {
            leases.push_back(result.get().get());
            if (leases.back().token() == 0) throw std::runtime_error{"a free lock stayed busy"};
        }
    }
    return leases;
}

redlock::Lease short_lease(const redlock::Client& client) {
    redlock::LockOptions options;
    options.lease = std::chrono::seconds{3};
    return client.mutex("unrelated", options).acquire();
}

redlock::Lease acquire_through_outages(const redlock::Mutex& mutex) {
    for (;;) {
        try {
            return mutex.acquire();
        } catch (const redlock::Error& error) {
            if (error.errc() != redlock::Errc::unavailable) throw;
        }
    }
}

Releaser::~Releaser() {
    {
        const std::lock_guard guard{mutex_};
        closing_ = true;
    }
    changed_.notify_one();
    thread_.join();
}

void Releaser::add(redlock::Lease lease) {
    const std::lock_guard guard{mutex_};
    due_.emplace_back(Clock::now() + hold_, std::move(lease));
    changed_.notify_one();
}

void Releaser::run() {
    for (;;) {
        std::unique_lock guard{mutex_};
        changed_.wait(guard, [this] { return closing_ || !due_.empty(); });
        if (due_.empty()) return;
        auto [time, lease] = std::move(due_.front());
        due_.pop_front();
        guard.unlock();
        std::this_thread::sleep_until(time);
        lease.release();
    }
}

}  // namespace bench
