#pragma once

#include <cstddef>

#include <redlock/detail/export.hpp>
#include <redlock/lockable.hpp>

namespace redlock {

/// At most a fixed number of leases at a time. A crashed holder's permit comes back when its
/// lease ends. While any permit is out, asking with another count throws `Errc::conflict`,
/// unless one side has `LockOptions::resizable`.
class REDLOCK_API Semaphore : public Acquirable {
public:
    /// Gives leases that each take `weight` permits, all or none. Lighter callers do not starve
    /// them. A weight is from 1 to the count, and at most 10,000; on a quorum it can only be 1.
    [[nodiscard]] Acquirable weighted(std::size_t weight) const;

private:
    friend struct detail::Access;
    explicit Semaphore(const detail::Handle& handle) : Acquirable{handle} {}
};

}  // namespace redlock
