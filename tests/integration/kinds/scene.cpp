#include "scene.hpp"

#include <algorithm>
#include <thread>

namespace redlock::test {

LockOptions fair() {
    LockOptions options;
    options.fair = true;
    return options;
}

Waiter::Waiter(const Acquirable& lock, std::chrono::milliseconds wait)
    : pending_{lock.async_acquire(wait, [outcome = outcome_](AcquireResult result) {
          EXPECT_FALSE(outcome->done) << "the callback ran twice";
          outcome->result = std::move(result);
          outcome->done = true;
      })} {}

Lease Waiter::take() {
    wait_for(
        "the end of an acquire", [&] { return done(); }, soon);
    return outcome_->result.get();
}

void Occupancy::visit(std::chrono::microseconds stay) {
    const int now = ++inside_;
    for (int most = most_; now > most && !most_.compare_exchange_weak(most, now);) {
    }
    std::this_thread::sleep_for(stay);
    --inside_;
}

struct Background::Running {
    std::atomic<bool> stop{false};
    std::thread thread;
};

Background::Background(std::size_t threads, std::function<void(std::size_t)> step)
    : running_{std::make_unique<Running>()} {
    running_->thread = std::thread{[this, threads, step = std::move(step)] {
        EXPECT_NO_THROW(in_threads(threads, [&](std::size_t index) {
            for (; !running_->stop; ++steps_) step(index);
        }));
    }};
}

Background::~Background() {
    running_->stop = true;
    running_->thread.join();
}

Detour::Detour(const Deployment& deployment) {
    for (std::size_t i = 0; i < deployment.size(); ++i) {
        proxies_.push_back(std::make_unique<Proxy>(deployment.server(i).port()));
    }
}

Client Detour::client(const ClientOptions& options) const {
    std::vector<std::string> urls;
    each([&](Proxy& proxy) { urls.push_back(proxy.url()); });
    return urls.size() == 1 ? Client{urls[0], options} : Client::quorum(urls, options);
}

void Detour::each(const std::function<void(Proxy&)>& change) const {
    for (const auto& proxy : proxies_) change(*proxy);
}

void Detour::sever() const {
    each([](Proxy& proxy) {
        proxy.refuse();
        proxy.cut();
    });
}

Scene::Scene(bool proxied) : redis{Deployment::shared(GetParam(), proxied)} {
    redis.reset();
    // A quorum goes on without a server that is slow to connect, and a test may look at that one.
    if (GetParam() == Topology::quorum) {
        alice.ping();
        bob.ping();
    }
    redis.command_on_masters({"CONFIG", "RESETSTAT"});
}

void Scene::await_places(const std::string& name, std::size_t count) const {
    const auto servers = redis.owners("lock:" + name);
    const auto agrees = [&](const Server* server) {
        const auto queues = server->keys("*}queue:" + name);
        const auto places = queues.empty() ? 0 : server->command({"XLEN", queues[0]}).integer;
        return static_cast<std::size_t>(places) == count;
    };
    // A winner on a quorum keeps its place on a server that refused it, until it releases.
    const std::ptrdiff_t needed = GetParam() == Topology::quorum ? 3 : 1;
    wait_for(std::to_string(count) + " places in the queue of " + name,
             [&] { return std::count_if(servers.begin(), servers.end(), agrees) >= needed; });
}

void Scene::await_subscriber(const std::string& name) const {
    for (const auto* server : redis.owners("lock:" + name)) {
        wait_for("a subscriber", [&] {
            return !server->command({"CLIENT", "LIST", "TYPE", "pubsub"}).text.empty();
        });
    }
}

bool Scene::is_taken(const std::string& name) const {
    return !redis.lock_keys("lock:" + name).empty();
}

::testing::AssertionResult Scene::nothing_is_left() const {
    std::vector<std::string> keys;
    if (eventually([&] { return (keys = redis.lock_keys()).empty(); }, soon)) {
        return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "left: " << ::testing::PrintToString(keys);
}

long long Scene::calls(const std::vector<std::string>& commands) const {
    long long most = 0;
    for (const auto* server : redis.masters()) {
        const auto stats = server->command({"INFO", "commandstats"}).text;
        long long sum = 0;
        for (const auto& command : commands) {
            const auto label = "cmdstat_" + command + ":calls=";
            const auto at = stats.find(label);
            if (at != std::string::npos) sum += std::stoll(stats.substr(at + label.size()));
        }
        most = std::max(most, sum);
    }
    return most;
}

bool Scene::foreign_try_lock(const std::string& name, std::chrono::milliseconds lease) const {
    const auto key = "lock:" + name;
    return !redis.command(key, {"SET", key, "foreign", "NX", "PX", std::to_string(lease.count())})
                .is_nil();
}

void Scene::foreign_unlock(const std::string& name) const { redis.erase("lock:" + name); }

void Scene::expect_a_foreign_turn(const Background& users, Occupancy& section) const {
    ASSERT_TRUE(eventually([&] { return users.steps() > 100; }));
    // The name is free for a hundredth of the time or less, so it takes hundreds of tries. Finding
    // the owner and connecting for each would be too slow on a loaded machine.
    Admin poller = redis.owners("lock:a").at(0)->admin();
    const auto deadline = Clock::now() + patience;
    while (poller.command({"SET", "lock:a", "foreign", "NX", "PX", "60000"}).is_nil()) {
        ASSERT_LT(Clock::now(), deadline) << "the name was never free";
    }
    section.visit(20ms);
    foreign_unlock("a");
    EXPECT_EQ(section.most(), 1);
}

}  // namespace redlock::test
