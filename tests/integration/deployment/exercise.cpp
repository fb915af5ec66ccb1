#include "exercise.hpp"

#include <thread>

namespace redlock::test {
namespace {

/// Takes `first`, has `second` wait for it, and hands over.
void hand_over(const Client& watcher, const std::string& name, const Acquirable& first,
               const Acquirable& second) {
    SCOPED_TRACE(name);
    auto lease = take(first);
    EXPECT_TRUE(lease.extend(60s));
    EXPECT_FALSE(second.try_acquire_for(30ms).held());
    // A slow server of a quorum may grant the failed attempt, until its release arrives.
    EXPECT_TRUE(eventually([&] { return watcher.inspect(name).holders.size() == 1; }));
    auto waiter = std::async(std::launch::async, take, second);
    EXPECT_EQ(lease.release(), ReleaseStatus::released);
    EXPECT_EQ(waiter.get().release(), ReleaseStatus::released);
}

}  // namespace

Lease take(const Acquirable& lock) {
    auto lease = lock.try_acquire_for(patience);
    lease.check();
    return lease;
}

std::future<Lease> queue_for(const Client& client, const std::string& name) {
    auto waiter = std::async(std::launch::async, take, client.mutex(name));
    wait_for("a place in the queue", [&] { return !client.inspect(name).waiters.empty(); });
    return waiter;
}

bool is_renewed(const LeaseView& lease) {
    // Twice, as the first may have been under way already. Reading the deadline jitters a little.
    for (int renewal = 0; renewal < 2; ++renewal) {
        const auto before = lease.valid_until();
        if (!eventually([&] { return !lease.held() || lease.valid_until() > before + 200ms; }))
            return false;
    }
    return lease.held();
}

// All clients use the same proxies, so the holder's requests are known by its owner value.
void cut_off_holder(const Deployment& redis) {
    std::string holder;
    wait_for("the first owner's grant", [&] {
        holder = redis.command(job_key, {"GET", job_key}).text;
        return !holder.empty();
    });
    for (std::size_t i = 0; i < redis.size(); ++i) {
        redis.proxy(i).filter(Flow::requests, [holder](const std::string& chunk) {
            return !contains(chunk, holder);
        });
    }
}

void use_every_kind(const Client& alice, const Client& bob, Listing listing) {
    hand_over(bob, "mutex", alice.mutex("mutex"), bob.mutex("mutex"));
    hand_over(bob, "read", alice.shared_mutex("read").readers(), bob.shared_mutex("read"));
    hand_over(bob, "permit", alice.semaphore("permit", 1), bob.semaphore("permit", 1));
    hand_over(bob, "b", alice.multi_mutex({"a", "b", "c"}), bob.multi_mutex({"b", "d"}));
    hand_over(bob, "pooled", alice.pool().mutex("pooled"), bob.mutex("pooled"));

    const auto yearly = alice.once_per_period("yearly", 24h * 366);
    EXPECT_EQ(take(yearly).release(), ReleaseStatus::released);
    EXPECT_FALSE(is_free(yearly));
    bob.force_release("yearly");

    auto recursive = alice.recursive_mutex("recursive");
    const std::lock_guard outer{recursive};
    const std::lock_guard inner{recursive};
    EXPECT_TRUE(eventually([&] { return bob.inspect("recursive").holders.at(0).depth == 2; }));
    if (listing == Listing::included) {
        EXPECT_EQ(bob.list("rec*").size(), 1U);
    }
    EXPECT_TRUE(bob.force_release("recursive"));
}

Contention::Contention(const Deployment& redis) {
    const std::vector mutexes{redis.client(patient()).mutex("job"),
                              redis.client(patient()).mutex("job"),
                              redis.client(patient()).mutex("job")};
    threads_ = std::async(std::launch::async, [this, mutexes] {
        in_threads(mutexes.size(), [&](std::size_t index) { contend(mutexes[index]); });
    });
}

Contention::~Contention() {
    stop_ = true;
    EXPECT_NO_THROW(threads_.get());
}

void Contention::contend(const Mutex& mutex) {
    for (; !stop_; ++turns_) {
        const auto lease = take(mutex);
        EXPECT_EQ(++inside_, 1);
        EXPECT_LT(last_token_.exchange(lease.token()), lease.token());
        std::this_thread::sleep_for(5ms);
        --inside_;
    }
}

// Waiters that only polled, once a second, could not take this many turns in the time.
bool Contention::progresses() const {
    const int goal = turns_ + 60;
    return eventually([&] { return turns_ >= goal; }, 15s);
}

}  // namespace redlock::test
