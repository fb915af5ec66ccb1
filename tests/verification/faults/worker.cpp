// A process that increments counters in a store, each under its lock, until its input ends.
//
//   faults_worker NUMBER SEED HISTORY STORE_SOCKET fenced|unfenced|unpaused URL...

#include <arpa/inet.h>
#include <malloc.h>
#include <poll.h>
#include <sys/syscall.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>
#include <vector>

#include <redlock/redlock.hpp>

#include "support/admin.hpp"
#include "workload.hpp"

namespace redlock::faults {
namespace {

using namespace std::chrono_literals;
using Names = std::vector<std::string>;

sockaddr_in source{};  // Set before the first thread starts.

// Reads carry the token too: otherwise a stale holder could write between a read and its write.
// Without a new value the script reads, and also says whether to pause.
constexpr const char* store_script = R"(
local row, pause, writers = unpack(KEYS)
local token, worker, value = unpack(ARGV)
if tonumber(token) < tonumber(redis.call('HGET', row, 'token') or 0) then return nil end
redis.call('HSET', row, 'token', token)
if not value then return {redis.call('HINCRBY', row, 'value', 0), redis.call('DEL', pause)} end
redis.call('HSET', row, 'value', value)
return redis.call('SADD', writers, worker)
)";

struct Shared {
    int number;
    Recorder history;
    std::string store_socket;
    Trial trial;
    Client client;
    LockPool pool;
    std::atomic<bool> stopping{false};
};

LockOptions lock_options(Trial trial, Wait wait = Wait::queue) {
    LockOptions options;
    if (trial != Trial::unpaused) options.lease = lease_length;
    options.wait = wait;
    options.max_retry_delay = 100ms;
    return options;
}

/// One thread's work.
class Updater {
public:
    Updater(const Shared& shared, const Dice& dice)
        : shared_{shared}, dice_{dice}, store_{shared.store_socket} {}

    void run() {
        while (!shared_.stopping) {
            try {
                update_once();
            } catch (const Error& error) {
                if (error.errc() != Errc::unavailable) shared_.history.add("error", error.what());
            }
            std::this_thread::sleep_for(dice_.millis(0, 120));
        }
    }

private:
    Lease acquire() {
        const Client& client = shared_.client;
        const auto wait = dice_.millis(0, 1'500);
        const std::string name = dice_.lock_name();
        const LockOptions options = lock_options(shared_.trial);
        names_ = {name};
        switch (dice_.below(8)) {
            case 0:
                return client.mutex(name, lock_options(shared_.trial, Wait::backoff))
                    .try_acquire_for(wait);
            case 1: return client.shared_mutex(name, options).try_acquire_for(wait);
            case 2: return shared_.pool.mutex(name).try_acquire_for(wait);
            case 3:
                names_.assign(lock_names.begin(), lock_names.end());
                return client.multi_mutex(names_, options).try_acquire_for(wait);
            default: return client.mutex(name, options).try_acquire_for(wait);
        }
    }

    void update_once() {
        const Lease lease = acquire();
        if (lease.token() == 0) return;
        from_ = until_ = now();
        record_validity(lease);
        for (const auto& name : names_) increment(name, lease);
        until_ = std::min(until_, now());
        record(lease);
    }

    // A worker that can stall never asks held(): it may stall just after, so only the token
    // protects.
    void increment(const std::string& name, const Lease& lease) {
        if (shared_.trial == Trial::unpaused && !lease.held()) return;
        const auto read = ask_store(name, lease, {});
        if (read.is_nil()) return;
        if (read.elements.at(1).integer != 0) kill(getpid(), SIGSTOP);
        work(lease);
        if (shared_.trial == Trial::unpaused && !lease.held()) return;
        const auto value = read.elements.at(0).integer + 1;
        if (ask_store(name, lease, {std::to_string(value)}).is_nil()) return;
        shared_.history.add("write", shared_.number, name, value, now());
    }

    // A few sections outlast a short lease, so that faults meet renewals.
    void work(const Lease& lease) {
        const std::size_t odds = shared_.trial == Trial::unpaused ? 6 : 60;
        for (int steps = dice_.below(odds) == 0 ? dice_.between(20, 80) : 1; steps > 0; --steps) {
            std::this_thread::sleep_for(dice_.millis(5, 30));
            record_validity(lease);
        }
    }

    test::Reply ask_store(const std::string& name, const Lease& lease, const Names& value) {
        const auto token = shared_.trial == Trial::fenced ? lease.token() : 0;
        test::Command command{"EVAL", store_script, "3", name, pause_key, writers_key};
        command.push_back(std::to_string(token));
        command.push_back(std::to_string(shared_.number));
        command.insert(command.end(), value.begin(), value.end());
        auto reply = store_.command(command);
        if (reply.is_nil()) shared_.history.add("refused", shared_.number, name, token);
        return reply;
    }

    // The record runs to the lease's deadline, so it stands if this process is killed or frozen.
    void record_validity(const Lease& lease) {
        const Time deadline = to_time(lease.valid_until());
        const Time until = lease.held() ? deadline : std::min(until_, now());
        if (std::exchange(until_, until) != until) record(lease);
    }

    void record(const Lease& lease) const {
        for (const auto& name : names_) {
            shared_.history.add("lease", shared_.number, name, lease.token(), from_, until_);
        }
    }

    const Shared& shared_;
    Dice dice_;
    test::Admin store_;
    // The current hold:
    Names names_;
    Time from_ = 0;
    Time until_ = 0;
};

std::ptrdiff_t count_entries(const char* directory) {
    return std::distance(std::filesystem::directory_iterator{directory}, {});
}

void record_usage(const Shared& shared) {
    const auto heap = mallinfo2();
    shared.history.add("usage", shared.number, (heap.uordblks + heap.hblkhd) / 1024,
                       count_entries("/proc/self/task"), count_entries("/proc/self/fd"));
}

Client make_client(const Names& urls, Trial trial) {
    ClientOptions options;
    options.observer = [](const Event&) {};  // Or a loss would be printed, which fails the run.
    if (trial != Trial::unpaused) {
        options.restart_guard = lease_length;
        options.grace = 2 * lease_length;
        options.command_timeout = 300ms;
    }
    return urls.size() == 1 ? Client{urls.front(), options} : Client::quorum(urls, options);
}

void run(const Names& arguments) {
    const int number = std::stoi(arguments.at(0));
    const auto seed = static_cast<unsigned>(std::stoul(arguments.at(1)));
    const auto trial = static_cast<Trial>(
        std::find(trial_names.begin(), trial_names.end(), arguments.at(4)) - trial_names.begin());
    source.sin_family = AF_INET;
    inet_pton(AF_INET, source_address(number).c_str(), &source.sin_addr);

    const Client client = make_client({arguments.begin() + 5, arguments.end()}, trial);
    PoolOptions pool;
    pool.idle_timeout = 200ms;
    pool.lock = lock_options(trial);
    Shared shared{number, Recorder{arguments.at(2)}, arguments.at(3), trial,
                  client, client.pool(pool)};

    // Two, so that leases are also handed on inside a process.
    std::thread first{[&] { Updater{shared, Dice{seed, 0}}.run(); }};
    std::thread second{[&] { Updater{shared, Dice{seed, 1}}.run(); }};
    for (pollfd input{STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 250) <= 0;) {
        if (number < long_lived_workers) record_usage(shared);
    }
    shared.stopping = true;
    first.join();
    second.join();
}

}  // namespace
}  // namespace redlock::faults

// Takes the place of the C library's, as the client has no setting for its source address.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int connect(int socket, const sockaddr* address, socklen_t size) {
    const auto& source = redlock::faults::source;
    if (address->sa_family == AF_INET &&
        bind(socket, reinterpret_cast<const sockaddr*>(&source), sizeof source) != 0) {
        return -1;
    }
    return static_cast<int>(syscall(SYS_connect, socket, address, size));
}

// An exception ends the process with its message, which fails the run.
int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
    redlock::faults::run({argv + 1, argv + argc});
}
