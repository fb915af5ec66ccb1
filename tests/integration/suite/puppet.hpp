#pragma once

#include <string>

#include "integration/suite/any_lock.hpp"
#include "support/deployment.hpp"
#include "support/process.hpp"

namespace redlock::test {

/// A client in a process of its own, which a test can freeze, fork or give a wrong clock.
/// puppet_main.cpp lists the orders. Anything that it prints besides their answers is an error.
class Puppet : public Process {
public:
    explicit Puppet(const Deployment& servers);

    long long ask(const std::string& order);
    /// The answer to an order that was sent with `write`.
    long long answer();

    /// The order for a hold that is kept until "release". Its answer is the token, or 0 if busy.
    static std::string take(Kind kind, const std::string& name, const LockOptions& options = {},
                            std::chrono::milliseconds wait = promptly);
};

}  // namespace redlock::test
