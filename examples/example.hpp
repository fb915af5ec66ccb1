#pragma once

// What the examples share: finding Redis, and reporting a failure.

#include <cstdlib>
#include <exception>
#include <iostream>

#include <redlock/redlock.hpp>

namespace example {

/// A new client, as each process of a real system would have.
inline redlock::Client connect(redlock::ClientOptions options = {}) {
    const char* url = std::getenv("REDLOCK_URL");
    options.key_prefix = "redlock-example:";
    return redlock::Client{url != nullptr ? url : "redis://127.0.0.1:6379", options};
}

inline int report(const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return EXIT_FAILURE;
}

}  // namespace example
