#include <deque>

#include "client/targets.hpp"
#include "client/validation.hpp"
#include "locks/kinds.hpp"

namespace redlock {

using namespace detail;

namespace {

/// What the tries of one `warm` have come to.
struct Warming {
    std::size_t pending = 0;
    std::vector<LeasePtr> leases{};
    std::optional<Failure> failure{};
    Task done{};
};

class WarmingTicket final : public Ticket {
public:
    WarmingTicket(const Target& target, Warming& warming)
        : Ticket{target.core->engine(), target.claims, 0s}, warming_{warming} {}

private:
    void finish(LeasePtr lease, std::optional<Failure> failure) override {
        if (lease) warming_.leases.push_back(std::move(lease));
        if (failure) warming_.failure = std::move(failure);
        if (--warming_.pending == 0) warming_.done();
    }

    Warming& warming_;
};

}  // namespace

LockPool Client::pool(const PoolOptions& options) const {
    check_options(options, core_->deployment());
    Claim unnamed = mutex_claim(options.lock);
    unnamed.pool = std::make_shared<Pool>(options);
    std::shared_ptr<void> keeper{nullptr, [core = core_, pool = unnamed.pool](void*) {
                                     if (core->inherited()) return;
                                     const Reactor::Section section{core->reactor()};
                                     pool->close();
                                 }};
    return Access::make<LockPool>(Access::handle(
        {core_, {std::make_shared<const Claim>(std::move(unnamed))}, std::move(keeper)}));
}

Mutex LockPool::mutex(std::string_view name) const {
    const Target& base = *base_.target;
    return Access::make<Mutex>(handle_for(base.core, *base.claims.front(), name, base.pool_keeper));
}

std::size_t LockPool::warm(const std::vector<std::string>& names) const {
    Core& core = *base_.target->core;
    core.check_process();
    std::vector<std::string> distinct = names;
    sort_unique(distinct);
    if (distinct.empty()) return 0;
    check_count("the number of names to warm", distinct.size(),
                base_.target->claims.front()->pool->capacity);

    Warming warming{distinct.size()};
    std::deque<Mutex> mutexes;
    std::deque<WarmingTicket> tickets;
    for (const std::string& name : distinct) {
        tickets.emplace_back(Access::target(mutexes.emplace_back(mutex(name))), warming);
    }
    core.await([&](auto wake) {
        warming.done = wake;
        for (WarmingTicket& ticket : tickets) ticket.start();
    });

    const Reactor::Section section{core.reactor()};
    for (const LeasePtr& lease : warming.leases) core.engine().release(*lease, nullptr);
    if (warming.failure) throw warming.failure->error();
    return static_cast<std::size_t>(
        std::count_if(mutexes.begin(), mutexes.end(), [&core](const Mutex& warmed) {
            return core.engine().is_pooled(*Access::target(warmed).claims.front());
        }));
}

std::size_t LockPool::size() const {
    Core& core = *base_.target->core;
    if (core.inherited()) return 0;
    const Reactor::Section section{core.reactor()};
    return base_.target->claims.front()->pool->size();
}

}  // namespace redlock
