#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <redlock/detail/export.hpp>
#include <redlock/mutex.hpp>

namespace redlock {

/// Keeps the leases of its mutexes between uses, so that locking needs no round trip. A name is
/// given up as soon as another client asks for it. A thread-safe, copyable handle; what it keeps
/// is released when the last of its copies and mutexes is gone.
class REDLOCK_API LockPool {
public:
    /// Takes these names ahead of need, in one pipeline, and passes over those that are busy.
    /// Returns how many of them the pool now has. More names than its capacity are an error.
    std::size_t warm(const std::vector<std::string>& names) const;
    std::size_t warm(std::initializer_list<std::string> names) const {
        return warm(std::vector<std::string>(names));
    }

    /// The same lock as `Client::mutex(name)`. It need not have been warmed.
    [[nodiscard]] Mutex mutex(std::string_view name) const;

    /// How many names the pool has now, idle or in use.
    [[nodiscard]] std::size_t size() const;

private:
    friend struct detail::Access;
    explicit LockPool(const detail::Handle& base) : base_{base} {}

    detail::Handle base_;
};

}  // namespace redlock
