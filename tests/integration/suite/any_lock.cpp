#include "integration/suite/any_lock.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

namespace redlock::test {
namespace {

constexpr std::array kind_names{"mutex",     "locked_mutex", "recursive", "writer", "reader",
                                "semaphore", "multi",        "striped",   "period", "pooled"};

}  // namespace

std::string to_string(Kind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }

std::vector<Kind> kinds(const std::vector<Kind>& except) {
    std::vector<Kind> result;
    for (std::size_t index = 0; index < kind_names.size(); ++index) {
        const auto kind = static_cast<Kind>(index);
        if (std::find(except.begin(), except.end(), kind) == except.end()) result.push_back(kind);
    }
    return result;
}

Kind rival_of(Kind kind) { return kind == Kind::reader ? Kind::writer : kind; }

Hold::Hold(Hold&& other) noexcept
    : LeaseView{static_cast<LeaseView&&>(other)},
      lease_{std::move(other.lease_)},
      locked_{std::exchange(other.locked_, std::nullopt)} {}

void Hold::release() {
    lease_.release();
    if (locked_) locked_->unlock();
    locked_.reset();
}

AnyLock::AnyLock(const Client& client, Kind kind, const std::string& name,
                 const LockOptions& options)
    : names_{name} {
    const auto both = [this](const auto& lock) {
        leases_.emplace(lock);
        lockable_.emplace(lock);
    };
    switch (kind) {
        case Kind::mutex: both(client.mutex(name, options)); break;
        case Kind::locked_mutex: lockable_.emplace(client.mutex(name, options)); break;
        case Kind::recursive: lockable_.emplace(client.recursive_mutex(name, options)); break;
        case Kind::writer: both(client.shared_mutex(name, options)); break;
        case Kind::reader: leases_.emplace(client.shared_mutex(name, options).readers()); break;
        case Kind::semaphore: leases_.emplace(client.semaphore(name, 1, options)); break;
        case Kind::multi:
            names_ = {name + "a", name + "b"};
            both(client.multi_mutex(names_, options));
            break;
        case Kind::striped: {
            const auto striped = client.striped_mutex(name, 16, options);
            names_ = {name + ":" + std::to_string(striped.stripe_of("item"))};
            both(striped.at("item"));
            break;
        }
        case Kind::period:
            leases_.emplace(client.once_per_period(name, std::chrono::milliseconds{100},
                                                   OnCrash::retry, options));
            break;
        case Kind::pooled: {
            PoolOptions pool;
            // A pool that gives a name up promptly was asked to, and did not tire of it.
            pool.idle_timeout = pool.max_hold = 6 * promptly;
            pool.lock = options;
            both(client.pool(pool).mutex(name));
            break;
        }
    }
}

Hold AnyLock::try_for(Timeout wait) const {
    if (leases_) return Hold{leases_->try_acquire_for(wait)};
    auto lock = lockable();
    return lock.try_lock_for(wait) ? Hold{lock} : Hold{};
}

Hold AnyLock::take() const {
    auto hold = try_for(promptly);
    if (hold.token() == 0) throw std::runtime_error{names_.front() + " stayed busy"};
    return hold;
}

std::vector<std::string> AnyLock::keys() const {
    auto keys = names_;
    for (auto& key : keys) key.insert(0, ClientOptions{}.key_prefix);
    return keys;
}

}  // namespace redlock::test
