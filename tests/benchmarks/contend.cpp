#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include <redlock/redlock.hpp>

#include "baseline.hpp"
#include "workload.hpp"

#if WITH_REDIS_PLUS_PLUS
#include "redis_plus_plus.hpp"
#endif

namespace bench {
namespace {

/// Shared by all the processes of a run. `count` is read on entry and written on exit, so an
/// overlap leaves it short of the number of acquisitions.
struct Ledger {
    std::atomic<std::uint64_t> count;
    std::atomic<std::uint64_t> last_token;
    std::atomic<std::uint64_t> stale_tokens;
};

Ledger* map_ledger(const std::string& path) {
    const int file = open(path.c_str(), O_RDWR | O_CREAT, 0600);
    void* memory = MAP_FAILED;
    if (file >= 0 && ftruncate(file, sizeof(Ledger)) == 0) {
        memory = mmap(nullptr, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    if (memory == MAP_FAILED) throw std::system_error{errno, std::generic_category(), path};
    close(file);
    return static_cast<Ledger*>(memory);
}

struct Plan {
    int threads;
    std::chrono::microseconds section;
    std::chrono::milliseconds duration;
    std::uint64_t turns;  // For each thread.
    Ledger* ledger;       // Null when each thread has a name of its own.

    std::string name(int thread) const {
        return ledger != nullptr ? "hot" : "own:" + std::to_string(thread);
    }

    void work(std::uint64_t token) const {
        if (ledger == nullptr) return;
        constexpr auto relaxed = std::memory_order_relaxed;
        const auto count = ledger->count.load(relaxed);
        if (token != 0 && ledger->last_token.exchange(token) >= token) ++ledger->stale_tokens;
        std::this_thread::sleep_for(section);
        ledger->count.store(count + 1, relaxed);
    }
};

struct Tally {
    std::uint64_t acquisitions = 0;
    Clock::duration longest_wait{};  // Also of a wait that the end of the run cut short.
};

/// Gives a `Lease` the shape of the baseline.
class LibraryLock {
public:
    explicit LibraryLock(redlock::Mutex mutex) : mutex_{std::move(mutex)} {}

    bool try_lock_until(Clock::time_point end) {
        lease_ = mutex_.try_acquire_until(end);
        return token() != 0;
    }
    std::uint64_t token() const { return lease_.token(); }
    void unlock() {
        // The destructor releases, because `release()` waits whatever the options say.
        const auto lease = std::move(lease_);
        lease.check();
    }

private:
    redlock::Mutex mutex_;
    redlock::Lease lease_;
};

std::uint64_t token_of(const LibraryLock& lock) { return lock.token(); }
template <class LockWithoutToken>
std::uint64_t token_of(const LockWithoutToken&) {
    return 0;
}

template <class Lock>
Tally take_turns(const Plan& plan, Lock& lock, Clock::time_point end) {
    Tally tally;
    for (auto asked = Clock::now(); asked < end && tally.acquisitions < plan.turns;
         asked = Clock::now()) {
        const bool won = lock.try_lock_until(end);
        tally.longest_wait = std::max(tally.longest_wait, Clock::now() - asked);
        if (!won) break;
        plan.work(token_of(lock));
        lock.unlock();
        ++tally.acquisitions;
    }
    return tally;
}

template <class MakeLock>
Figures run(const Plan& plan, MakeLock make_lock) {
    std::vector<std::future<Tally>> threads;
    std::promise<Clock::time_point> start;  // Destroyed first, which frees the threads on a throw.
    const auto end = start.get_future().share();
    for (int i = 0; i < plan.threads; ++i) {
        auto body = [&plan, end, lock = make_lock(plan.name(i))]() mutable {
            return take_turns(plan, lock, end.get());
        };
        threads.push_back(std::async(std::launch::async, std::move(body)));
    }
    wait_for_start();
    const double cpu_before = cpu_seconds();
    start.set_value(Clock::now() + plan.duration);

    Tally total;
    for (auto& thread : threads) {
        const auto tally = thread.get();
        total.acquisitions += tally.acquisitions;
        total.longest_wait = std::max(total.longest_wait, tally.longest_wait);
    }
    return {{"acquisitions", static_cast<double>(total.acquisitions)},
            {"longest_wait", std::chrono::duration<double>{total.longest_wait}.count()},
            {"cpu", cpu_seconds() - cpu_before}};
}

redlock::Wait wait_named(const std::string& name) {
    if (name == "queue" || name == "no-wait") return redlock::Wait::queue;
    if (name == "backoff") return redlock::Wait::backoff;
    if (name == "retry") return redlock::Wait::retry;
    throw std::invalid_argument{
        "lock must be baseline, token, scripts, queue, no-wait, backoff, retry or, where it is "
        "built in, "
        "redis-plus-plus"};
}

}  // namespace

Figures optional_locks(const Settings&) { return {{"redis-plus-plus", WITH_REDIS_PLUS_PLUS}}; }

Figures contend(const Settings& settings) {
    const Plan plan{whole(settings, "threads"),
                    std::chrono::microseconds{whole(settings, "section_us")},
                    std::chrono::milliseconds{whole(settings, "run_ms")},
                    static_cast<std::uint64_t>(whole(settings, "turns")),
                    settings.count("ledger") != 0 ? map_ledger(text(settings, "ledger")) : nullptr};
    const int port = whole(settings, "port");
    const std::string lock = text(settings, "lock");
    if (lock == "baseline" || lock == "token") {
        return run(plan, [&](const std::string& name) {
            return BaselineLock{port, name, lock == "token"};
        });
    }
    if (lock == "scripts")
        return run(plan, [&](const std::string& name) { return ScriptsLock{port, name}; });
#if WITH_REDIS_PLUS_PLUS
    if (lock == "redis-plus-plus") {
        return run(plan, [&](const std::string& name) { return RedisPlusPlusLock{port, name}; });
    }
#endif
    redlock::LockOptions options;
    options.wait = wait_named(lock);
    options.wait_for_release = lock != "no-wait";
    const redlock::Client client{url_of(port)};
    // The baseline, too, connects and loads its script before the start.
    client.mutex("warm-up:" + std::to_string(getpid())).acquire().release();
    return run(plan,
               [&](const std::string& name) { return LibraryLock{client.mutex(name, options)}; });
}

}  // namespace bench
