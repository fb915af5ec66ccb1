#pragma once

#include <string>

#include "support/descriptor.hpp"

namespace redlock::test {

/// A port on 127.0.0.1 that no other test can get while this object lives. It refuses connections
/// until something listens on it with SO_REUSEADDR, as Redis does.
class Port {
public:
    Port();

    int number() const { return number_; }
    /// Reserved too: where a Cluster node on `number()` listens for its peers.
    int bus_number() const { return number_ + 10'000; }
    /// `127.0.0.1:port`
    std::string address() const { return "127.0.0.1:" + std::to_string(number_); }

private:
    int number_ = 0;
    Descriptor socket_;
    Descriptor bus_socket_;
};

}  // namespace redlock::test
