// The program behind `Puppet`. Its arguments are URLs. It reads an order from each line of its
// input, and answers with "= <number>".

#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <functional>
#include <iostream>
#include <list>
#include <map>

#include "integration/suite/any_lock.hpp"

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

namespace redlock::test {
namespace {

std::vector<std::string> urls;
std::list<Hold> holds;
std::atomic<long long> losses{0};

template <class T>
T next() {
    T value{};
    std::cin >> value;
    return value;
}

Client connect() {
    ClientOptions options;
    // A login means the least ACL, whose warning would be printed among the answers.
    if (urls.front().find('@') != std::string::npos) options.observer = [](const Event&) {};
    options.restart_guard = {};
    options.connect_timeout = options.command_timeout = promptly;
    return urls.size() == 1 ? Client{urls.front(), options} : Client::quorum(urls, options);
}

long long take(const Client& client) {
    const auto kind = static_cast<Kind>(next<int>());
    const auto name = next<std::string>();
    LockOptions options;
    options.lease = std::chrono::milliseconds{next<long>()};
    options.fair = next<bool>();
    auto hold =
        AnyLock{client, kind, name, options}.try_for(std::chrono::milliseconds{next<long>()});
    if (hold.token() == 0) return 0;
    hold.on_lost([] { ++losses; });
    return static_cast<long long>(holds.emplace_back(std::move(hold)).token());
}

long long count_held() {
    long long held = 0;
    for (const auto& hold : holds) held += hold.held() ? 1 : 0;
    return held;
}

long long release() {
    const auto held = count_held();
    holds.clear();
    return held;
}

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

void obey() {
    std::optional<Client> made;
    const auto client = [&]() -> const Client& { return made ? *made : made.emplace(connect()); };
    const auto forget = [&] {
        const auto held = release();
        made.reset();
        return held;
    };
    const auto fork_and_lock = [] {
        const auto name = next<std::string>();
        return in_child([&] { return lock_and_exit(name); });
    };
    const std::map<std::string, std::function<long long()>> orders{
        {"take", [&] { return take(client()); }},
        {"held", count_held},
        {"losses", [] { return losses.load(); }},
        {"release", release},
        {"move_wall_clock", [] { return wall_clock_error += next<long>(); }},
        {"wall_clock",
         [] { return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()); }},
        {"suspend", [] { return seconds_suspended += next<long>(); }},
        {"signals", signals_touched},
        {"fork_and_release", [&] { return in_child(forget); }},
        {"fork_and_reuse", [&] { return in_child([&] { return error_of_use(client()); }); }},
        {"fork_and_lock", fork_and_lock},
    };
    for (std::string order; std::cin >> order;) {
        const auto answer = orders.at(order)();
        std::cout << "= " << answer << std::endl;
    }
    release();
}

}  // namespace
}  // namespace redlock::test

int main(int argc, char** argv) {
    redlock::test::urls.assign(argv + 1, argv + argc);
    redlock::test::obey();
}
