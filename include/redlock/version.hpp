#pragma once

#include <redlock/detail/export.hpp>

// The version of these headers. CMake and the Conan recipe read it from these three lines.
#define REDLOCK_VERSION_MAJOR 1
#define REDLOCK_VERSION_MINOR 2
#define REDLOCK_VERSION_PATCH 0

/// One number to compare in an `#if`: 1.2.3 is 10203.
#define REDLOCK_VERSION_NUMBER \
    (REDLOCK_VERSION_MAJOR * 10000 + REDLOCK_VERSION_MINOR * 100 + REDLOCK_VERSION_PATCH)

/// A string literal, such as "1.2.3".
#define REDLOCK_VERSION_STRING \
    REDLOCK_DETAIL_VERSION(REDLOCK_VERSION_MAJOR, REDLOCK_VERSION_MINOR, REDLOCK_VERSION_PATCH)

// It takes two steps to quote a macro's value, and not its name.
#define REDLOCK_DETAIL_VERSION(x, y, z) REDLOCK_DETAIL_QUOTE_VERSION(x, y, z)
#define REDLOCK_DETAIL_QUOTE_VERSION(x, y, z) #x "." #y "." #z

namespace redlock {

/// The version of the library that the program runs with, such as "1.2.3". A shared library may be
/// of another patch release than the headers were.
[[nodiscard]] REDLOCK_API const char* version() noexcept;

}  // namespace redlock
