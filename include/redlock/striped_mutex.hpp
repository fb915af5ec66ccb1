#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <redlock/detail/export.hpp>
#include <redlock/mutex.hpp>

namespace redlock {

/// Spreads any number of keys over a fixed number of mutexes, named `<name>:<stripe>`. All clients
/// must use the same number of stripes.
class REDLOCK_API StripedMutex {
public:
    /// Without the number of a stripe.
    [[nodiscard]] std::string name() const;
    /// The 64-bit FNV-1a hash of the key's bytes, modulo `stripes()`.
    [[nodiscard]] std::size_t stripe_of(std::string_view key) const noexcept;
    [[nodiscard]] std::size_t stripes() const noexcept { return stripes_; }

    [[nodiscard]] Mutex at(std::string_view key) const;
    /// The stripes of all these keys. Locking them one by one could meet a stripe twice.
    [[nodiscard]] MultiMutex at(const std::vector<std::string>& keys) const;
    [[nodiscard]] MultiMutex at(std::initializer_list<std::string> keys) const {
        return at(std::vector<std::string>(keys));
    }
    /// One stripe by its number, from 0.
    [[nodiscard]] Mutex stripe(std::size_t index) const;

private:
    friend struct detail::Access;
    StripedMutex(const detail::Handle& base, std::size_t stripes)
        : base_{base}, stripes_{stripes} {}

    detail::Handle base_;
    std::size_t stripes_;
};

}  // namespace redlock
