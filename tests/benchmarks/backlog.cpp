#include <algorithm>
#include <atomic>
#include <future>
#include <sstream>

#include "library.hpp"

namespace bench {
namespace {

constexpr std::size_t semaphore_permits = 20;

/// The lock of one kind on the name that everybody wants.
redlock::Acquirable busy_lock(const redlock::Client& client, const std::string& kind) {
    redlock::LockOptions options;
    options.fair = kind == "fair";
    if (kind == "mutex" || kind == "fair") return client.mutex("busy", options);
    if (kind == "semaphore") return client.semaphore("busy", semaphore_permits);
    if (kind == "reader") return client.shared_mutex("busy").readers();
    if (kind == "writer") return client.shared_mutex("busy");
    if (kind == "multi") return client.multi_mutex({"busy", "second"});
    if (kind == "period") return client.once_per_period("busy", std::chrono::hours{24});
    throw std::invalid_argument{
        "kind must be mutex, fair, semaphore, reader, writer, multi or period"};
}

/// Leases that keep every waiter of this kind out.
std::vector<redlock::Lease> block(const redlock::Client& client, const std::string& kind) {
    const auto lock = busy_lock(client, kind == "reader" ? "writer" : kind);
    std::vector<redlock::Lease> leases(kind == "semaphore" ? semaphore_permits : 1);
    for (auto& lease : leases) lease = lock.acquire();
    return leases;
}

/// From when to when, in seconds of the monotonic clock, which all processes share.
struct Span {
    double from = 0;
    double to = 0;
};

/// Times an acquire of a free name every 50 ms, and once more after `done` is ready.
std::vector<Span> probe(const redlock::Mutex& free_name, const std::future<void>& done) {
    std::vector<Span> acquires;
    for (bool last = false; !last;) {
        last = done.wait_for(std::chrono::milliseconds{50}) == std::future_status::ready;
        const double asked = seconds(Clock::now().time_since_epoch());
        const auto lease = acquire_through_outages(free_name);
        acquires.push_back({asked, seconds(Clock::now().time_since_epoch())});
    }
    return acquires;
}

/// The longest of the spans, less the part of each in which the servers were frozen.
double longest_outside(const std::vector<Span>& spans, Span frozen) {
    double longest = 0;
    for (const auto& span : spans) {
        const double overlap = std::min(span.to, frozen.to) - std::max(span.from, frozen.from);
        longest = std::max(longest, span.to - span.from - std::max(overlap, 0.0));
    }
    return longest;
}

}  // namespace

Figures backlog(const Settings& settings) {
    const auto& kind = text(settings, "kind");
    const auto waiters = amount(settings, "waiters");
    auto blocking = block(connect_to(settings), kind);
    const auto client = connect_to(settings);
    const auto lock = busy_lock(client, kind);
    const auto unrelated = short_lease(client);

    std::future<std::vector<Span>> probing;
    std::promise<void> done;  // Destroyed first, which ends the probe on a throw.
    probing = std::async(std::launch::async, probe, client.mutex("free"), done.get_future());

    const double bytes_before = resident_bytes();
    const double cpu_before = cpu_seconds();
    std::atomic<std::size_t> ended{0};
    std::atomic<std::size_t> failed{0};
    Span frozen;
    {
        Releaser releaser{{}};
        const auto finish = [&](redlock::AcquireResult result) {
            if (!result.error()) {
                releaser.add(result.get());
            } else if (result.error() != redlock::Errc::cancelled) {
                ++failed;
            }
            ++ended;
        };
        std::vector<redlock::PendingAcquire> waits(waiters);
        for (auto& wait : waits) wait = lock.async_acquire(std::chrono::hours{1}, finish);

        std::istringstream{wait_for_start()} >> frozen.from >> frozen.to;

        // One in four is served. A period serves only one, so all of its waiters are cancelled.
        for (std::size_t i = 0; i < waiters; ++i) {
            if (i % 4 != 0 || kind == "period") waits[i].cancel();
        }
        blocking.clear();
        poll_until([&] { return ended == waiters; });
    }
    done.set_value();
    const auto acquires = probing.get();
    return {{"bytes", peak_bytes() - bytes_before},
            {"cpu", cpu_seconds() - cpu_before},
            {"slowest", longest_outside(acquires, frozen)},
            {"failed", static_cast<double>(failed)},
            {"lost", unrelated.held() ? 0 : 1}};
}

}  // namespace bench
