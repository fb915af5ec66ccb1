#include "scenarios.hpp"

#include <array>
#include <future>
#include <memory>

#include <gtest/gtest.h>

#include "faults.hpp"
#include "support/eventually.hpp"
#include "support/locks.hpp"

// A scenario's thread is exposed, so whatever only checks must take shelter first.

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

void check(bool condition, const char* complaint) {
    const Exposure sheltered{false};
    if (!condition) ADD_FAILURE() << complaint;
}

template <class Condition>
void check_soon(const Condition& condition, const char* complaint) {
    const Exposure sheltered{false};
    check(eventually(condition), complaint);
}

Lease rival_tries(const Stage& stage, const std::string& name,
                  std::chrono::milliseconds wait = 0s) {
    const Exposure sheltered{false};
    return stage.rival.mutex(name).try_acquire_for(wait);
}

void check_excludes(const Stage& stage, const std::string& name, const LeaseView& lease) {
    const Exposure sheltered{false};
    const Lease second = rival_tries(stage, name);
    check(!(second.held() && lease.held()), "two clients hold one lock");
}

void check_granted(const Stage& stage, const std::string& name, const LeaseView& lease) {
    check(lease.token() != 0, "a free lock was not granted");
    check_excludes(stage, name, lease);
}

void check_released(const Stage& stage, const std::string& name, Lease& lease) {
    const ReleaseStatus status = lease.release();
    const Exposure sheltered{false};
    check(!lease.held(), "a lease is held after its release");
    if (status != ReleaseStatus::released) return;
    check(rival_tries(stage, name, patience).token() > lease.token(),
          "a released lock was not granted again with a higher token");
}

/// What the callback of an asynchronous acquire was given. The callback allocates nothing.
struct Delivery {
    AcquireResult result;
    std::atomic<int> calls{0};

    static AcquireCallback to(std::shared_ptr<Delivery> delivery) {
        return [target = std::move(delivery)](AcquireResult given) {
            target->result = std::move(given);
            check(++target->calls == 1, "a callback ran twice");
        };
    }
    Lease get() {
        check_soon([this] { return calls > 0; }, "a callback never ran");
        return result.get();
    }
};

std::shared_ptr<std::atomic<int>> count_losses(const Lease& lease) {
    auto losses = std::make_shared<std::atomic<int>>(0);
    lease.on_lost([losses] { check(++*losses == 1, "on_lost ran twice"); });
    return losses;
}

void first_lock(Stage& stage) {
    stage.client = stage.make_client();
    Mutex mutex = stage.client->mutex(stage.stem);
    const std::lock_guard lock{mutex};
    check_granted(stage, stage.stem, mutex.lease());
}

void free_and_taken(Stage& stage) {
    Mutex taken = stage.client->mutex(stage.taken_name);
    check(!taken.try_lock(), "a lock that is held elsewhere was granted");
    Lease lease = stage.client->mutex(stage.stem).acquire();
    check_granted(stage, stage.stem, lease.view());
    check(taken.try_acquire().token() == 0, "a lock that is held elsewhere was granted");
    check_released(stage, stage.stem, lease);
}

// Grants and refusals alternate on the wire, so a reply that is off by one is the wrong answer.
void pipeline(Stage& stage) {
    const std::array names{stage.stem + "a", stage.taken_name, stage.stem + "b"};
    std::array<std::shared_ptr<Delivery>, 3> deliveries;
    std::array<PendingAcquire, 3> pending;
    for (std::size_t i = 0; i < names.size(); ++i) {
        deliveries[i] = std::make_shared<Delivery>();
        pending[i] = stage.client->mutex(names[i]).async_acquire(i == 1 ? 0s : patience,
                                                                 Delivery::to(deliveries[i]));
    }
    check(deliveries[1]->get().token() == 0, "a lock that is held elsewhere was granted");
    check_granted(stage, names[0], deliveries[0]->get().view());
    check_granted(stage, names[2], deliveries[2]->get().view());
}

void hand_over(Stage& stage) {
    const Exposure sheltered{false};
    Lease first = rival_tries(stage, stage.stem, patience);
    const LeaseView first_view = first.view();
    std::atomic<bool> wait_is_over{false};
    const auto holder = std::async(std::launch::async, [&] {
        const auto queued = [&] { return !stage.rival.inspect(stage.stem).waiters.empty(); };
        const std::unique_ptr<Lease, void (*)(Lease*)> releasing{&first,
                                                                 [](Lease* it) { it->release(); }};
        check_soon([&] { return wait_is_over || queued(); }, "a waiter took no place");
    });
    const std::unique_ptr<std::atomic<bool>, void (*)(std::atomic<bool>*)> ending{
        &wait_is_over, [](std::atomic<bool>* flag) { *flag = true; }};

    const Exposure exposed{true};
    const Lease second = stage.client->mutex(stage.stem).try_acquire_for(patience);
    check(!first_view.held(), "a lock was handed over before its release");
    check(second.token() > first_view.token(), "a waiter got no lock, or an old token");
    check_excludes(stage, stage.stem, second.view());
}

void pooled(Stage& stage) {
    const LockPool pool = stage.client->pool();
    check(pool.warm({stage.stem, stage.taken_name}) <= 1, "a pool has a lock held elsewhere");
    const Mutex mutex = pool.mutex(stage.stem);
    // Tries alone, since a key that was dropped for lack of memory stays until it expires.
    const std::uint64_t first_token = mutex.try_acquire().token();
    Lease lease = mutex.try_acquire();
    check(lease.token() == 0 || lease.token() > first_token, "a pool's tokens do not rise");
    check_excludes(stage, stage.stem, lease.view());
    lease.release();

    const Exposure sheltered{false};
    const Lease rivals = rival_tries(stage, stage.stem);
    const Exposure exposed{true};
    const Lease again = mutex.try_acquire();
    check(!(rivals.held() && again.held()), "a pool granted a lock that it had given up");
}

void several_names(Stage& stage) {
    const std::vector names{stage.stem + "a", stage.stem + "b"};
    MultiMutex mutex = stage.client->multi_mutex(names);
    const std::lock_guard lock{mutex};
    for (const std::string& name : names) check_granted(stage, name, mutex.lease());
}

void unwaited_release(Stage& stage) {
    LockOptions options;
    options.wait_for_release = false;
    const Mutex mutex = stage.client->mutex(stage.stem, options);
    const std::uint64_t first_token = mutex.acquire().token();
    const Lease lease = mutex.try_acquire();
    check(lease.token() == 0 || lease.token() > first_token, "tokens do not rise");
    check_excludes(stage, stage.stem, lease.view());
}

void extend_and_lose(Stage& stage) {
    Lease lease = stage.client->mutex(stage.stem).acquire();
    const auto losses = count_losses(lease);
    if (lease.extend(2min)) {
        check(!lease.held() || lease.valid_until() > std::chrono::steady_clock::now() + 1min,
              "an extension was confirmed but not made");
    }
    {
        const Exposure sheltered{false};
        stage.rival.force_release(stage.stem);
    }
    check(!lease.extend(3min), "a lease that is gone was extended");
    check_soon([&] { return *losses == 1; }, "a loss was not reported");
    check(lease.release() != ReleaseStatus::released, "a lost lease counts as released");
}

void renewal(Stage& stage) {
    const Lease lease = stage.client->mutex(stage.stem, renewed(150ms)).try_acquire_for(patience);
    const auto losses = count_losses(lease);
    const auto later = lease.valid_until() + 20ms;
    check_soon([&] { return lease.valid_until() > later || *losses == 1; },
               "a lease was neither renewed nor reported lost");
    check_excludes(stage, stage.stem, lease.view());
}

void transfer(Stage& stage) {
    const Mutex mutex = stage.client->mutex(stage.stem, renewed(1h));
    Lease giver = mutex.acquire();
    const std::string claim = giver.transfer();
    check(!giver.held(), "a lease is held after its transfer");
    const Lease adopted = mutex.adopt(claim);
    check(adopted.token() > giver.token(), "a claim was not adopted, or with an old token");
    check_excludes(stage, stage.stem, adopted.view());
    const Exposure sheltered{false};
    check(stage.rival.mutex(stage.stem).adopt(claim).token() == 0, "a claim was adopted twice");
}

void downgrade(Stage& stage) {
    const SharedMutex table = stage.client->shared_mutex(stage.stem, renewed(1h));
    Lease writer = table.acquire();
    const LeaseView written = writer.view();
    const Lease reader = table.downgrading(std::move(writer)).acquire();
    check(!written.held(), "a write lease is held after its downgrade");
    // A quorum releases an attempt that timed out, and the write hold goes with it.
    check(reader.token() > written.token() || (stage.quorum_stalls && !reader.held()),
          "a downgrade lost the lock, or has an old token");
    check_excludes(stage, stage.stem, reader.view());
}

// If the fault spoils a look, a later one must report the holder.
void watch(Stage& stage) {
    std::atomic<std::size_t> holders{0};
    const Watch watching = stage.client->watch(
        stage.taken_name, [&](const LockInfo& info) { holders = info.holders.size(); });
    const auto is_reported = [&] { return holders == 1; };
    if (eventually(is_reported, 600ms)) return;
    // At one allocation a poll, an outage would last ten seconds, so the rest of it is used up.
    for (std::size_t count = 0; count < outage_length; ++count) strikes(Fault::memory_outage);
    check_soon(is_reported, "a watch never reported the holder");
}

void destruction(Stage& stage) {
    const Client client = stage.make_client();
    LockOptions options;
    options.wait_for_release = false;
    const auto delivery = std::make_shared<Delivery>();
    const PendingAcquire pending =
        client.mutex(stage.taken_name).async_acquire(patience, Delivery::to(delivery));
    const Lease lease = client.mutex(stage.stem, options).acquire();
    client.close();
    try {
        check(delivery->get().token() == 0, "a lock that is held elsewhere was granted");
    } catch (const Error& error) {
        if (error.errc() != Errc::cancelled) throw;
    }
}

}  // namespace

const std::vector<Scenario>& scenarios() {
    static const std::vector<Scenario> all{{"first_lock", first_lock, true},
                                           {"free_and_taken", free_and_taken},
                                           {"pipeline", pipeline},
                                           {"hand_over", hand_over},
                                           {"pooled", pooled},
                                           {"several_names", several_names},
                                           {"unwaited_release", unwaited_release},
                                           {"extend_and_lose", extend_and_lose},
                                           {"renewal", renewal},
                                           {"transfer", transfer},
                                           {"downgrade", downgrade},
                                           {"watch", watch},
                                           {"destruction", destruction, true}};
    return all;
}

}  // namespace redlock::test
