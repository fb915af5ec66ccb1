#include <thread>
#include <unordered_map>

#include "client/access.hpp"
#include "client/validation.hpp"
#include "lease/protocol/timing.hpp"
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
    const LockSpec* spec;

    bool operator==(const Name& other) const {
        return core == other.core && (spec == other.spec || spec->key == other.spec->key);
    }
    struct Hash {
        std::size_t operator()(const Name& name) const noexcept { return name.spec->key_hash; }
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

    ThreadHold* find(const Core& core, const LockSpec& spec) const {
        const auto found = by_name.find({&core, &spec});
        return found == by_name.end() ? nullptr : found->second.get();
    }
    void erase(const Target& target) {
        for (const SpecPtr& spec : target.specs) by_name.erase({target.core.get(), spec.get()});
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
        core.reactor().run([&] {
            core.engine().holds.leave_to_expire(*lease, "its thread ended without unlocking");
        });
    }
}

ThreadHolds& this_thread_holds() {
    if (current != nullptr) return *current;
    auto made = std::make_unique<ThreadHolds>();
    if (!at_thread_end(on_thread_end, made.get())) throw std::bad_alloc{};
    return *(current = made.release());
}

void report_not_holder(const Target& target) noexcept {
    if (target.core->inherited()) return;
    try {
        const LockSpec& first = *target.specs.front();
        Event event{EventType::not_holder, std::string{first.name()}, first.options.group};
        event.message = "lock " + quote(first.name()) + " was unlocked by a thread without it";
        target.core->notifier().report(std::move(event));
    } catch (const std::exception&) {
        // There is no memory, or the client cannot start. The event is dropped.
    }
}

void set_depth(ThreadHold& hold, std::uint32_t depth) {
    hold.depth = depth;
    Core& core = *hold.target->core;
    LeaseState& lease = *Access::state(hold.lease);
    if (!lease.set_level(depth) || core.inherited()) return;
    core.reactor().run([&] { core.engine().holds.publish_level(lease); });
}

/// Gives a re-entry at least its own lease. The default one asks only to be held until the unlock.
void cover_lease(ThreadHold& hold, Millis wanted) {
    const LeaseState& lease = *Access::state(hold.lease);
    if (wanted <= lease.spec->options.lease || wanted == LockOptions{}.lease) return;
    hold.target->core->reactor().run([&] {
        for (const auto& each : lease.holds) each->lengthen(wanted);
    });
}

/// Whether unlocking `target` is the way to end `hold`.
bool matches(const ThreadHold& hold, const Target& target) {
    const Specs& held = hold.target->specs;
    const auto same = [](const SpecPtr& a, const SpecPtr& b) {
        return a == b ||
               (&a->kind->scripts.acquire == &b->kind->scripts.acquire && a->key == b->key);
    };
    return std::equal(held.begin(), held.end(), target.specs.begin(), target.specs.end(), same);
}

/// `std::scoped_lock` answers a failed try by unlocking and starting from the other lock. Two
/// threads at the same distance from Redis would do that in step for ever, and with more of them
/// neither lock is ever free. So the pause doubles until the queues have emptied.
void step_aside(ThreadHolds& holds, const LockSpec& spec, Duration wait) {
    const Duration collision = std::exchange(holds.collision, {});
    if (wait != Duration::max()) return;
    if (collision == 0s || spec.key_hash != holds.collision_key || !holds.by_name.empty()) {
        holds.collisions = 0;
        return;
    }
    const Duration limit = std::clamp<Duration>(256 * collision, 250ms, 5s);
    const Duration longest = doubled(4 * collision + 100us, ++holds.collisions, limit);
    std::this_thread::sleep_for(longest * static_cast<int>(os_random() % 16) / 16);
}

}  // namespace

std::string Lockable::name() const { return std::string{handle_.target->specs.front()->name()}; }

bool Lockable::try_lock_for(Timeout wait) & {
    const Target& target = *handle_.target;
    ThreadHolds& holds = this_thread_holds();
    target.core->check_process();
    for (const SpecPtr& spec : target.specs) {
        ThreadHold* hold = holds.find(*target.core, *spec);
        if (hold == nullptr) continue;
        if (!is_recursive(*spec) || !matches(*hold, target)) {
            throw Error{Errc::deadlock, "lock " + quote(spec->name()) +
                                            ": this thread already holds it; unlock it first, or "
                                            "use a recursive_mutex throughout"};
        }
        check_reentry(*hold->target->specs.front(), *spec);
        hold->lease.check();
        cover_lease(*hold, spec->options.lease);
        set_depth(*hold, hold->depth + 1);
        return true;
    }

    step_aside(holds, *target.specs.front(), wait.value());
    const Time started = holds.by_name.empty() ? never : BootClock::now();
    Lease lease = acquire(target, wait.value());
    if (!Access::state(lease)) {
        if (started != never && wait.value() == 0s) holds.collision = BootClock::now() - started;
        holds.collision_key = target.specs.front()->key_hash;
        return false;
    }
    const auto hold = std::make_shared<ThreadHold>(ThreadHold{handle_.target, std::move(lease)});
    try {
        for (const SpecPtr& spec : target.specs) {
            holds.by_name.emplace(Name{target.core.get(), spec.get()}, hold);
        }
    } catch (const std::bad_alloc&) {
        holds.erase(target);
        throw;
    }
    return true;
}

void Lockable::unlock() & noexcept {
    const Target& target = *handle_.target;
    ThreadHold* const hold =
        current != nullptr ? current->find(*target.core, *target.specs.front()) : nullptr;
    if (hold == nullptr || !matches(*hold, target)) return report_not_holder(target);
    if (hold->depth > 1) return set_depth(*hold, hold->depth - 1);

    // The names in the table point into its target. Its lease is released when this goes.
    ThreadHold ended = std::move(*hold);
    current->erase(target);
    if (target.specs.front()->options.wait_for_release) Access::release_unread(ended.lease);
}

void SharedMutex::unlock_and_lock_shared() & {
    const Target& writer = Access::target(*this);
    ThreadHold* const hold =
        current != nullptr ? current->find(*writer.core, *writer.specs.front()) : nullptr;
    if (hold == nullptr || !matches(*hold, writer)) {
        throw Error{Errc::invalid_argument, "lock " + quote(writer.specs.front()->name()) +
                                                ": this thread does not hold it for writing"};
    }
    // As in `unlock`. If the downgrade throws, the thread holds nothing.
    ThreadHold ended = std::move(*hold);
    current->erase(writer);
    const auto reading = std::make_shared<ThreadHold>(
        ThreadHold{Access::handle(readers_).target, downgrade(std::move(ended.lease))});
    current->by_name.emplace(Name{writer.core.get(), reading->target->specs.front().get()},
                             reading);
}

LeaseView Lockable::lease() const {
    const Target& target = *handle_.target;
    if (current == nullptr) return {};
    const ThreadHolds& holds = *current;
    const ThreadHold* hold = holds.find(*target.core, *target.specs.front());
    for (const SpecPtr& spec : target.specs) {
        if (hold == nullptr || holds.find(*target.core, *spec) != hold) return {};
    }
    return hold->lease.view();
}

}  // namespace redlock
