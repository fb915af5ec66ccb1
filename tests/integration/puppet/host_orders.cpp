// Orders that change or look at the puppet's process. Their holds belong to the main thread, so
// that a forked child inherits them. Each answer is a number.

#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "integration/suite/any_lock.hpp"
#include "orders.hpp"

namespace {

std::atomic<long> wall_clock_error{0};
std::atomic<long> seconds_suspended{0};

}  // namespace

// These three take the place of the C library's in the whole process.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" int clock_gettime(clockid_t clock, timespec* now) {
    const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, now));
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += wall_clock_error;
    if (clock == CLOCK_BOOTTIME) now->tv_sec += seconds_suspended;
    return result;
}

extern "C" int gettimeofday(timeval* now, void* /*zone*/) {
    timespec exact{};
    const int result = clock_gettime(CLOCK_REALTIME, &exact);
    *now = {exact.tv_sec, exact.tv_nsec / 1000};
    return result;
}

extern "C" time_t time(time_t* copy) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy != nullptr) *copy = now.tv_sec;
    return now.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace redlock::puppet {
namespace {

std::atomic<long long> losses{0};

class Holder {
public:
    const Client& client() { return client_ ? *client_ : client_.emplace(connect()); }

    /// The token, or 0 if the lock stayed busy.
    long long hold(const Fields& fields) {
        LockOptions options;
        options.lease = std::chrono::milliseconds{fields.number("lease")};
        options.fair = fields.number("fair") != 0;
        const test::AnyLock lock{client(), static_cast<test::Kind>(fields.number("kind")),
                                 fields.text("name"), options};
        auto held = lock.try_for(std::chrono::milliseconds{fields.number("wait")});
        if (held.token() == 0) return 0;
        held.on_lost([] { ++losses; });
        return static_cast<long long>(holds_.emplace_back(std::move(held)).token());
    }

    long long count_held() const {
        long long held = 0;
        for (const auto& each : holds_) held += each.held() ? 1 : 0;
        return held;
    }

    /// Returns how many were still held.
    long long release_all() {
        const auto held = count_held();
        holds_.clear();
        return held;
    }

    /// Like `release_all`, and then destroys the client.
    long long reset() {
        const auto held = release_all();
        client_.reset();
        return held;
    }

private:
    std::optional<Client> client_;
    std::list<test::Hold> holds_;
};

/// The exit status of a forked child that runs `work`.
long long in_child(const std::function<long long()>& work) {
    if (fork() == 0) _exit(static_cast<int>(work()));
    int status = 0;
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

long long error_of_use(const Client& client) {
    try {
        return client.mutex("inherited").try_acquire().held() ? 0 : -1;
    } catch (const Error& error) {
        return error.code().value();
    }
}

/// Ends the process while it holds the name, so that the key stays to be looked at.
long long lock_and_exit(const std::string& name) {
    const auto lease = connect().mutex(name).try_acquire();
    _exit(lease ? 0 : 1);
}

/// A bit for each standard signal that is handled, ignored or blocked in this thread.
long long signals_touched() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    long long bits = 0;
    for (int number = 1; number < 32; ++number) {
        struct sigaction action {};
        sigaction(number, nullptr, &action);
        if (action.sa_handler != SIG_DFL || sigismember(&blocked, number) == 1)
            bits |= 1LL << number;
    }
    return bits;
}

long seconds_in(const Fields& order) { return std::stol(order.text("seconds")); }

}  // namespace

Orders host_orders() {
    using std::chrono::system_clock;
    const auto holder = std::make_shared<Holder>();
    Orders orders;
    const auto add = [&orders](const char* name, std::function<long long(const Fields&)> order) {
        orders[name] = [run = std::move(order)](const Fields& fields) {
            return std::to_string(run(fields));
        };
    };
    add("hold", [holder](const Fields& fields) { return holder->hold(fields); });
    add("held", [holder](const Fields&) { return holder->count_held(); });
    add("losses", [](const Fields&) { return losses.load(); });
    add("release_all", [holder](const Fields&) { return holder->release_all(); });
    add("move_wall_clock",
        [](const Fields& fields) { return wall_clock_error += seconds_in(fields); });
    add("wall_clock", [](const Fields&) { return system_clock::to_time_t(system_clock::now()); });
    add("suspend", [](const Fields& fields) { return seconds_suspended += seconds_in(fields); });
    add("signals", [](const Fields&) { return signals_touched(); });
    add("fork_and_release",
        [holder](const Fields&) { return in_child([&] { return holder->reset(); }); });
    add("fork_and_reuse", [holder](const Fields&) {
        return in_child([&] { return error_of_use(holder->client()); });
    });
    add("fork_and_lock", [](const Fields& fields) {
        return in_child([&] { return lock_and_exit(fields.text("name")); });
    });
    return orders;
}

}  // namespace redlock::puppet
