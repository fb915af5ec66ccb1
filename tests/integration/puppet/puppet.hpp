#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "integration/suite/any_lock.hpp"
#include "support/deployment.hpp"
#include "support/process.hpp"

namespace redlock::test {

enum class Release { v1_1, today };
/// `Client{url}`, or `Client::quorum(urls)`.
enum class Form { plain, quorum };

std::string to_string(Release release);
std::string to_string(Form form);

class Puppet;

/// Something that a puppet has started. It must not outlive the puppet.
class PuppetRequest {
public:
    PuppetRequest(Puppet& puppet, const std::string& number)
        : puppet_{&puppet}, field_{" request=" + number} {}

    /// Waits for the end. For an acquire it is the token, or 0 if the lock stayed busy.
    std::uint64_t outcome() const;
    bool is_waiting() const;
    /// Returns once the lock is released, or is back in its pool.
    void release() const;

private:
    Puppet* puppet_;
    std::string field_;
};

/// A client of either release in a process of its own, which a test can freeze, fork or give a
/// wrong clock. lock_orders.cpp and host_orders.cpp list the orders. A `lock` is the fields that
/// describe one, such as "kind=mutex name=a fair=1". Not thread-safe.
class Puppet : public Process {
public:
    Puppet(Release release, Form form, const std::vector<std::string>& urls);
    /// Of today's code. Anything that it prints besides its answers, on either output, is an error.
    explicit Puppet(const Deployment& servers);
    /// Fails the test unless the process ends cleanly, which is how its sanitizers are heard.
    ~Puppet();

    /// The answer. Throws if the order failed.
    std::string order(const std::string& line);
    long long number(const std::string& line) { return std::stoll(order(line)); }
    /// The answer to an order that was sent with `write`.
    std::string answer();

    /// Starts to wait for the lock.
    PuppetRequest ask(const std::string& lock, std::chrono::milliseconds wait = patience / 2);
    /// Waits for the lock, and throws if it stays busy.
    PuppetRequest take(const std::string& lock);
    /// Makes one attempt. A lock that it gets is kept until the puppet ends.
    bool try_take(const std::string& lock);
};

/// The order for a hold that is kept until "release_all". Its answer is the token, or 0 if busy.
std::string hold_order(Kind kind, const std::string& name, const LockOptions& options = {},
                       std::chrono::milliseconds wait = promptly);

}  // namespace redlock::test
