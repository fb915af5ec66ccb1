// A transfer and a downgrade are the same two steps. A lease ends here and leaves its keys, and an
// acquire then names its holds as predecessors.

#include "client/access.hpp"
#include "client/claim.hpp"
#include "locks/kinds.hpp"

namespace redlock {

using namespace detail;

namespace {

/// What a lease has left on Redis, for each of its names.
struct Bequest {
    std::vector<std::shared_ptr<OwnerRecord>> records;
    Specs specs;
    std::vector<std::string> owners;
};

/// Throws `lost` unless the lease is held.
Bequest bequeath(Lease& lease) {
    lease.check();
    const std::shared_ptr<Core> core = Access::core(lease);
    const LeasePtr state = Access::state(lease);
    core->drain_at_exit();
    Bequest bequest;
    bool ended = false;
    core->reactor().run_and_send([&] {
        if (!state->held(BootClock::now())) return;
        for (const auto& hold : state->holds) {
            bequest.records.push_back(hold->record());
            bequest.specs.push_back(hold->record()->spec());
            bequest.owners.push_back(hold->record()->id());
        }
        ended = true;
        core->engine().bequeath(*state);
    });
    if (!ended) {
        lease.check();
        throw std::bad_alloc{};
    }
    state->silence(false);
    Access::mark_released(lease);
    return bequest;
}

}  // namespace

std::string Lease::transfer() {
    const Bequest bequest = bequeath(*this);
    return write_claim(bequest.specs, bequest.owners);
}

Acquirable Acquirable::adoption(std::string_view claim) const {
    const Target& lock = *handle_.target;
    Target target{lock.core, {}};
    for (Predecessor& predecessor : read_claim(lock.specs, claim)) {
        target.specs.push_back(
            succeeding(*lock.specs[target.specs.size()], std::move(predecessor)));
    }
    return Acquirable{Access::handle(std::move(target))};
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
    Bequest bequest = bequeath(writer);
    // The writer may be left on a server that failed, or on all if the downgrade never happens.
    std::shared_ptr<void> keeper{
        nullptr, [core = readers.core, record = bequest.records.front()](void*) {
            if (!core->running()) return;
            core->reactor().run_and_send([&] {
                record->release(true, BootClock::now() + record->spec()->options.lease, nullptr);
            });
        }};
    return Access::make<Acquirable>(
        Access::handle({readers.core,
                        {succeeding(reader, {std::move(bequest.owners.front())})},
                        std::move(keeper)}));
}

Lease SharedMutex::downgrade(Lease&& writer) const {
    return downgrading(std::move(writer)).acquire();
}

}  // namespace redlock
