#include <pthread.h>

#include <thread>
#include <unordered_map>

#include "client/access.hpp"
#include "lease/timing.hpp"
#include "locks/kinds.hpp"

namespace redlock {
namespace {

using namespace detail;

/// What `lock()` took. The names of a `MultiMutex` share one.
struct ThreadHold {
    std::shared_ptr<const Target> target;
    Lease lease;
    std::uint32_t depth = 1;
};

struct Name {
    const Core* core;
    const Claim* claim;

    bool operator==(const Name& other) const {
        return core == other.core && (claim == other.claim || claim->key == other.claim->key);
    }
    struct Hash {
        std::size_t operator()(const Name& name) const noexcept { return name.claim->key_hash; }
    };
};

/// The locks of one thread. Keeping them with the thread gives it an identity that is never
/// reused, and makes re-entry free of any shared state.
struct ThreadHolds {
    std::unordered_map<Name, std::shared_ptr<ThreadHold>, Name::Hash> by_name;
    /// How long the last try took, if it failed while the thread held other locks.
    Duration collision{};
    std::size_t collision_key = 0;
    /// How many such tries have failed in a row.
    unsigned collisions = 0;

    ThreadHold* find(const Core& core, const Claim& claim) const {
        const auto found = by_name.find({&core, &claim});
        return found == by_name.end() ? nullptr : found->second.get();
    }
};

// A plain pointer, because a thread_local object would be gone before the destructors of other
// thread_local and static objects, which may still unlock.
thread_local ThreadHolds* current = nullptr;

/// Nobody can unlock these any more. What they guard may be half done, as after a crash, so they
/// are left to expire.
void on_thread_end(void* holds) {
    const std::unique_ptr<ThreadHolds> ended{static_cast<ThreadHolds*>(holds)};
    current = nullptr;
    for (auto& [name, hold] : ended->by_name) {
        Core& core = *hold->target->core;
        const LeasePtr lease = Access::disown(hold->lease);
        if (!lease || core.inherited()) continue;
        const Reactor::Section section{core.reactor()};
        core.engine().forsake(*lease, "its thread ended without unlocking");
    }
}

ThreadHolds& this_thread_holds() {
    if (current != nullptr) return *current;
    static const pthread_key_t key = [] {
        pthread_key_t made{};
        pthread_key_create(&made, on_thread_end);
        return made;
    }();
    current = new ThreadHolds;
    pthread_setspecific(key, current);
    return *current;
}

void set_depth(ThreadHold& hold, std::uint32_t depth) {
    hold.depth = depth;
    Core& core = *hold.target->core;
    LeaseState& lease = *Access::state(hold.lease);
    if (!lease.set_depth(depth) || core.inherited()) return;
    const Reactor::Section section{core.reactor()};
    core.engine().publish_depth(lease);
}

/// Whether unlocking `target` is the way to end `hold`.
bool matches(const ThreadHold& hold, const Target& target) {
    const Claims& held = hold.target->claims;
    const auto same = [](const ClaimPtr& a, const ClaimPtr& b) {
        return a == b || (&a->kind->acquire == &b->kind->acquire && a->key == b->key);
    };
    return std::equal(held.begin(), held.end(), target.claims.begin(), target.claims.end(), same);
}

/// `std::scoped_lock` answers a failed try by unlocking and starting from the other lock. Two
/// threads at the same distance from Redis would do that in step for ever, and with more of them
/// neither lock is ever free. So the pause doubles until the queues have emptied.
void step_aside(ThreadHolds& holds, const Claim& claim, Duration wait) {
    const Duration collision = std::exchange(holds.collision, {});
    if (wait != Duration::max()) return;
    if (collision == 0s || claim.key_hash != holds.collision_key || !holds.by_name.empty()) {
        holds.collisions = 0;
        return;
    }
    const Duration limit = std::clamp<Duration>(256 * collision, 250ms, 5s);
    const Duration longest = doubled(4 * collision + 100us, ++holds.collisions, limit);
    std::this_thread::sleep_for(longest * static_cast<int>(os_random() % 16) / 16);
}

}  // namespace

bool Lockable::try_lock_for(Timeout wait) & {
    const Target& target = *handle_.target;
    ThreadHolds& holds = this_thread_holds();
    target.core->check_process();
    for (const ClaimPtr& claim : target.claims) {
        ThreadHold* hold = holds.find(*target.core, *claim);
        if (hold == nullptr) continue;
        if (!is_recursive(*claim) || !matches(*hold, target)) {
            throw Error{Errc::deadlock, "lock " + quote(claim->name()) +
                                            ": this thread already holds it; unlock it first, or "
                                            "use a recursive_mutex throughout"};
        }
        hold->lease.check();
        set_depth(*hold, hold->depth + 1);
        return true;
    }

    step_aside(holds, *target.claims.front(), wait.value());
    const Time started = holds.by_name.empty() ? never : BootClock::now();
    Lease lease = acquire(target, wait.value());
    if (!Access::state(lease)) {
        if (started != never && wait.value() == 0s) holds.collision = BootClock::now() - started;
        holds.collision_key = target.claims.front()->key_hash;
        return false;
    }
    const auto hold = std::make_shared<ThreadHold>(ThreadHold{handle_.target, std::move(lease)});
    for (const ClaimPtr& claim : target.claims) {
        holds.by_name.emplace(Name{target.core.get(), claim.get()}, hold);
    }
    return true;
}

void Lockable::unlock() & noexcept {
    const Target& target = *handle_.target;
    const Claim& first = *target.claims.front();
    ThreadHolds& holds = this_thread_holds();
    const auto found = holds.by_name.find({target.core.get(), &first});
    if (found == holds.by_name.end() || !matches(*found->second, target)) {
        if (target.core->inherited()) return;
        Event event{EventType::not_holder, std::string{first.name()}, first.options.group};
        event.message = "lock " + quote(first.name()) + " was unlocked by a thread without it";
        return target.core->notifier().report(std::move(event));
    }
    if (found->second->depth > 1) return set_depth(*found->second, found->second->depth - 1);

    // Its lease is released when this goes.
    const std::shared_ptr<ThreadHold> hold = std::move(found->second);
    holds.by_name.erase(found);
    for (std::size_t i = 1; i < target.claims.size(); ++i) {
        holds.by_name.erase({target.core.get(), target.claims[i].get()});
    }
}

LeaseView Lockable::lease() const {
    const Target& target = *handle_.target;
    const ThreadHolds& holds = this_thread_holds();
    const ThreadHold* hold = holds.find(*target.core, *target.claims.front());
    for (const ClaimPtr& claim : target.claims) {
        if (hold == nullptr || holds.find(*target.core, *claim) != hold) return {};
    }
    return hold->lease.view();
}

}  // namespace redlock
