// A transfer and a downgrade are the same two steps. A lease ends here and leaves its keys, and an
// acquire then names its holds as predecessors.

#include "client/access.hpp"
#include "client/claim.hpp"
#include "locks/kinds.hpp"

namespace redlock {

using namespace detail;

namespace {

/// What a lease has left on Redis, for each of its names.
struct LeftHolds {
    std::vector<std::shared_ptr<OwnerRecord>> records;
    Specs specs;
    std::vector<std::string> owners;
};

/// Throws `lost` unless the lease is held.
LeftHolds leave_for_takeover(Lease& lease) {
    lease.check();
    const std::shared_ptr<Core> core = Access::core(lease);
    const LeasePtr state = Access::state(lease);
    core->drain_at_exit();
    LeftHolds left;
    bool ended = false;
    core->reactor().run_and_send([&] {
        if (!state->held(BootClock::now())) return;
        for (const auto& hold : state->holds) {
            left.records.push_back(hold->record());
            left.specs.push_back(hold->record()->spec());
            left.owners.push_back(hold->record()->id());
        }
        ended = true;
        core->engine().holds.leave_for_takeover(*state);
    });
    if (!ended) {
        lease.check();
        throw std::bad_alloc{};
    }
    state->silence(false);
    Access::mark_released(lease);
    return left;
}

}  // namespace

std::string Lease::transfer() {
    const LeftHolds left = leave_for_takeover(*this);
    return write_claim(left.specs, left.owners);
}

Acquirable Acquirable::adoption(std::string_view claim) const {
    const Target& lock = *handle_.target;
    return Acquirable{Access::handle({lock.core, lock.specs, {}, read_claim(lock.specs, claim)})};
}

Acquirable SharedMutex::downgrading(Lease&& writer) const {
    const Target& readers = Access::target(readers_);
    const LockSpec& reader = *readers.specs.front();
    if (writer.held()) {
        const LockSpec& held = *Access::state(writer)->spec;
        if (Access::core(writer) != readers.core || !is_mutex(held) || held.part ||
            held.key != reader.key) {
            throw Error{Errc::invalid_argument,
                        "the lease is not this client's write lease of " + quote(reader.name())};
        }
    }
    LeftHolds left = leave_for_takeover(writer);
    // The writer may be left on a server that failed, or on all if the downgrade never happens.
    std::shared_ptr<void> keeper{
        nullptr, [core = readers.core, record = left.records.front()](void*) {
            if (!core->running()) return;
            core->reactor().run_and_send([&] {
                record->release(true, BootClock::now() + record->spec()->options.lease, nullptr);
            });
        }};
    return Access::make<Acquirable>(Access::handle(
        {readers.core, readers.specs, std::move(keeper), {{std::move(left.owners.front())}}}));
}

Lease SharedMutex::downgrade(Lease&& writer) const {
    return downgrading(std::move(writer)).acquire();
}

}  // namespace redlock
