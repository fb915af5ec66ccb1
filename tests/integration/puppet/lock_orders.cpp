// A new order goes in `table`, a new kind in `with_lock`, and a new option in `lock_options`.

#include <deque>
#include <fstream>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "orders.hpp"

namespace redlock::puppet {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

/// An acquire and its hold. Each has a thread, because a recursive mutex belongs to one.
struct Request {
    std::promise<std::uint64_t> outcome;
    std::shared_future<std::uint64_t> result = outcome.get_future();
    std::promise<void> release;
    std::future<void> thread;
};

/// Nothing ends by time, so a pool that gives a name up was asked for it.
PoolOptions lasting_pool() {
    PoolOptions options;
    options.idle_timeout = options.max_hold = options.lock.lease = 10min;
    return options;
}

struct State {
    Client client = connect();
    LockPool pool = client.pool(lasting_pool());
    std::deque<Request> requests{};

    ~State() {
        client.close();
        // A broken promise ends each hold.
        for (auto& request : requests) request.release = {};
    }
};

LockOptions lock_options(const Fields& fields) {
    LockOptions options;
    // No test lasts this long, so a lock that comes free was released.
    options.lease = 10min;
    options.fair = fields.number("fair") != 0;
    options.resizable = fields.number("resizable") != 0;
    if (fields.number("note") != 0) options.note = "a note that ends in seat=0";
    return options;
}

/// Runs `section` with the token while it holds the lock. False if the lock stayed busy.
bool with_lock(const State& state, const Fields& fields,
               const std::function<void(std::uint64_t)>& section) {
    const Client& client = state.client;
    const auto& kind = fields.text("kind");
    const auto& name = fields.text("name");
    const auto options = lock_options(fields);
    const milliseconds wait{fields.number("wait")};
    const auto leased = [&](const Acquirable& lock) {
        const Lease lease = lock.try_acquire_for(wait);
        if (lease) section(lease.token());
        return lease.token() != 0;
    };

    const auto succeeded = [&](const Lease& lease) {
        section(lease.token());
        return true;
    };
    if (kind == "weighted")
        return leased(client.semaphore(name, fields.number("permits"), options)
                          .weighted(fields.number("weight")));
    if (kind == "downgraded") {
        const auto table = client.shared_mutex(name, options);
        return succeeded(table.downgrade(table.acquire()));
    }
    if (kind == "adopted")
        return succeeded(client.mutex(name, options).adopt(fields.text("claim")));
    if (kind == "mutex") return leased(client.mutex(name, options));
    if (kind == "writer") return leased(client.shared_mutex(name, options));
    if (kind == "reader") return leased(client.shared_mutex(name, options).readers());
    if (kind == "multi") return leased(client.multi_mutex({name, name + "+"}, options));
    if (kind == "pooled") return leased(state.pool.mutex(name));
    if (kind == "semaphore") {
        return leased(client.semaphore(name, fields.number("permits", 1), options));
    }
    if (kind == "striped") {
        // The name is that of the stripe which "item" is expected in.
        const auto stem = name.substr(0, name.rfind(':'));
        return leased(client.striped_mutex(stem, 1000, options).at("item"));
    }
    const milliseconds period{fields.number("period", 100)};
    const auto attempted = [&](const auto& job) {
        Lease run = job.try_acquire_for(wait);
        if (run) section(run.token());
        if (fields.number("abandon") != 0) job.abandon(run);
        return run.token() != 0;
    };
    if (kind == "once") return attempted(client.once_for(name, 1h, OnCrash::skip, options));
    if (kind == "period" && fields.number("abandon") != 0) {
        return attempted(client.once_per_period(name, period, OnCrash::skip, options));
    }
    if (kind == "period")
        return leased(client.once_per_period(name, period, OnCrash::retry, options));
    if (kind != "recursive") throw std::invalid_argument{"there is no kind " + kind};
    auto mutex = client.recursive_mutex(name, options);
    const std::unique_lock outer{mutex, wait};
    if (!outer) return false;
    const std::lock_guard inner{mutex};
    section(mutex.lease().token());
    return true;
}

/// Starts `work` on a thread, and answers with the number of its request.
std::string start(State& state, std::function<void(Request&, std::future<void>)> work) {
    Request& request = state.requests.emplace_back();
    auto run = [&request, work = std::move(work)](std::future<void> released) {
        try {
            work(request, std::move(released));
        } catch (...) {
            request.outcome.set_exception(std::current_exception());
        }
    };
    request.thread = std::async(std::launch::async, run, request.release.get_future());
    return std::to_string(state.requests.size() - 1);
}

/// Starts to acquire. The outcome is the token, or 0 if the lock stayed busy.
std::string ask(State& state, const Fields& fields) {
    return start(state, [&state, fields](Request& request, std::future<void> released) {
        const bool granted = with_lock(state, fields, [&](std::uint64_t token) {
            request.outcome.set_value(token);
            released.wait();
        });
        if (!granted) request.outcome.set_value(0);
    });
}

/// The file has a count and the token of its last update. Only the lock protects it.
void increment(const std::string& path, std::uint64_t token) {
    std::uint64_t count = 0;
    std::uint64_t last_token = 0;
    std::fstream file{path};
    file >> count >> last_token;
    if (token <= last_token) throw std::runtime_error{"a token did not rise"};
    std::this_thread::sleep_for(200us);
    file.seekp(0);
    file << count + 1 << ' ' << token << '\n';
}

/// Starts to increment `file` under the lock, `rounds` times. The outcome is how often it did.
std::string count(State& state, const Fields& fields) {
    return start(state, [&state, fields](Request& request, const std::future<void>& /*released*/) {
        const auto section = [&](std::uint64_t token) { increment(fields.text("file"), token); };
        std::uint64_t done = 0;
        while (done < fields.number("rounds") && with_lock(state, fields, section)) ++done;
        request.outcome.set_value(done);
    });
}

std::string outcome(State& state, const Fields& fields) {
    return std::to_string(state.requests.at(fields.number("request")).result.get());
}

std::string is_waiting(State& state, const Fields& fields) {
    const auto& result = state.requests.at(fields.number("request")).result;
    return result.wait_for(0s) == std::future_status::ready ? "no" : "yes";
}

std::string release(State& state, const Fields& fields) {
    Request& request = state.requests.at(fields.number("request"));
    request.release.set_value();
    request.thread.get();
    return "released";
}

/// The `LockKind` as a number, and then only what is set. Of a label it keeps the process id.
std::string inspect(State& state, const Fields& fields) {
    const LockInfo lock = state.client.inspect(fields.text("name"));
    const auto pid_of = [](const std::string& label) { return label.substr(0, label.find('@')); };
    std::ostringstream text;
    text << "kind=" << static_cast<int>(lock.kind);
    if (lock.permits != 0) text << " permits=" << lock.permits;
    if (lock.done_for) text << " done";
    for (const HolderInfo& holder : lock.holders) {
        text << " holder=" << pid_of(holder.label);
        if (holder.depth != 1) text << " depth=" << holder.depth;
        if (holder.pooled) text << " pooled";
    }
    for (const auto& waiter : lock.waiters) text << " waiter=" << pid_of(waiter);
    return text.str();
}

std::string transfer(State& state, const Fields& fields) {
    return state.client.mutex(fields.text("name"), lock_options(fields)).acquire().transfer();
}

/// Waits until a watch reports so many holders.
std::string watch(State& state, const Fields& fields) {
    std::promise<void> seen;
    const Watch watch = state.client.watch(fields.text("name"), [&](const LockInfo& lock) {
        if (lock.holders.size() == fields.number("holders")) seen.set_value();
    });
    return seen.get_future().wait_for(10s) == std::future_status::ready ? "yes" : "no";
}

/// Clears the holds of the process `pid`, on the host of the name's first holder.
std::string force_holder(State& state, const Fields& fields) {
    const std::string& name = fields.text("name");
    const std::string label = state.client.inspect(name).holders.at(0).label;
    return state.client.force_release_holder(name,
                                             fields.text("pid") + label.substr(label.find('@')))
               ? "yes"
               : "no";
}

std::string force_release(State& state, const Fields& fields) {
    return state.client.force_release(fields.text("name")) ? "yes" : "no";
}

const std::map<std::string, std::string (*)(State&, const Fields&)> table{
    {"ask", ask},
    {"count", count},
    {"outcome", outcome},
    {"is_waiting", is_waiting},
    {"release", release},
    {"inspect", inspect},
    {"force_release", force_release},
    {"transfer", transfer},
    {"watch", watch},
    {"force_holder", force_holder},
};

}  // namespace

Orders lock_orders() {
    const auto state = std::make_shared<std::unique_ptr<State>>();
    Orders bound;
    for (const auto& [name, order] : table) {
        bound[name] = [state, run = order](const Fields& fields) {
            if (!*state) *state = std::make_unique<State>();
            return run(**state, fields);
        };
    }
    return bound;
}

}  // namespace redlock::puppet
