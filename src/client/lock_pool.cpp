#include <deque>

#include "client/targets.hpp"
#include "client/validation.hpp"
#include "locks/kinds.hpp"

namespace redlock {

using namespace detail;

namespace {

/// Tries many names, and hands each lease back to the pool.
class Warming {
public:
    Warming(Core& core, const std::deque<Mutex>& mutexes) : core_{core}, mutexes_{mutexes} {}

    /// Few enough at a time that no server seems to fall behind.
    void run() {
        constexpr std::size_t names_at_once = 4096;
        for (std::size_t next = 0; next < mutexes_.size() && !failure_;) {
            std::deque<Try> tries;
            while (next < mutexes_.size() && tries.size() < names_at_once) {
                tries.emplace_back(Access::target(mutexes_[next++]), *this);
            }
            pending_ = tries.size();
            const bool answered = core_.try_await([&](auto wake) {
                done_ = wake;
                for (Try& each : tries) each.start();
            });
            if (!answered) failure_ = Failure::out_of_memory();
            for (const Try& each : tries) {
                if (each.lease)
                    core_.reactor().run([&] { core_.engine().holds.release(*each.lease, {}); });
            }
        }
        if (failure_) failure_->raise();
    }

private:
    struct Try final : Ticket {
        Try(const Target& target, Warming& whole)
            : Ticket{target.core->engine(), target.specs, {0s}}, warming{whole} {}

        void finish(LeasePtr granted, std::optional<Failure> failure) override {
            lease = std::move(granted);
            if (failure) warming.failure_ = std::move(failure);
            if (--warming.pending_ == 0) warming.done_();
        }

        Warming& warming;
        LeasePtr lease;
    };

    Core& core_;
    const std::deque<Mutex>& mutexes_;
    std::size_t pending_ = 0;
    std::optional<Failure> failure_;
    Task done_;
};

}  // namespace

LockPool Client::pool(const PoolOptions& options) const {
    check_options(options, *core_);
    LockSpec unnamed = mutex_spec(options.lock);
    unnamed.pool = std::make_shared<Pool>(options);
    std::shared_ptr<void> keeper{nullptr, [core = core_, pool = unnamed.pool](void*) {
                                     if (!core->running()) return;
                                     core->reactor().run([&] { pool->close(); });
                                 }};
    return Access::make<LockPool>(Access::handle(
        {core_, {std::make_shared<const LockSpec>(std::move(unnamed))}, std::move(keeper)}));
}

Mutex LockPool::mutex(std::string_view name) const {
    const Target& base = *base_.target;
    return Access::make<Mutex>(handle_for(base.core, *base.specs.front(), name, base.keeper));
}

std::size_t LockPool::warm(const std::vector<std::string>& names) const {
    Core& core = *base_.target->core;
    core.check_process();
    std::vector<std::string> distinct = names;
    sort_unique(distinct);
    if (distinct.empty()) return 0;
    check_count("the number of names to warm", distinct.size(),
                base_.target->specs.front()->pool->options.capacity);

    std::deque<Mutex> mutexes;
    for (const std::string& name : distinct) mutexes.push_back(mutex(name));
    Warming{core, mutexes}.run();

    std::size_t kept = 0;
    core.reactor().run([&] {
        for (const Mutex& warmed : mutexes) {
            kept += core.engine().queues.is_pooled(*Access::target(warmed).specs.front()) ? 1U : 0U;
        }
    });
    return kept;
}

std::size_t LockPool::size() const {
    Core& core = *base_.target->core;
    if (!core.running()) return 0;
    std::size_t size = 0;
    core.reactor().run([&] { size = base_.target->specs.front()->pool->size(); });
    return size;
}

}  // namespace redlock
