#pragma once

#include <redlock/lockable.hpp>

namespace redlock {

/// At most a fixed number of leases at a time. A crashed holder's permit comes back when its
/// lease ends. While any permit is out, asking with another count throws `Errc::conflict`.
class Semaphore : public Acquirable {
    friend struct detail::Access;
    explicit Semaphore(const detail::Handle& handle) : Acquirable{handle} {}
};

}  // namespace redlock
