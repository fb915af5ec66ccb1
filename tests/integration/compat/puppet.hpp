#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace redlock::test {

enum class Release { v1_1, today };
/// `Client{url}`, or `Client::quorum(urls)`.
enum class Form { plain, quorum };

std::string to_string(Release release);
std::string to_string(Form form);

class Puppet;

/// Something that a puppet has started. It must not outlive the puppet.
class Request {
public:
    Request(Puppet& puppet, const std::string& number)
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

/// A client of either release in a process of its own. puppet_main.cpp lists the orders. A `lock`
/// is the fields that describe one, such as "kind=mutex name=a fair=1". Not thread-safe.
class Puppet : public Process {
public:
    Puppet(Release release, Form form, const std::vector<std::string>& urls);
    /// Fails the test unless the process ends cleanly, which is how its sanitizers are heard.
    ~Puppet();

    /// The answer. Throws if the order failed.
    std::string order(const std::string& line);

    /// Starts to wait for the lock.
    Request ask(const std::string& lock, std::chrono::milliseconds wait = patience / 2);
    /// Waits for the lock, and throws if it stays busy.
    Request take(const std::string& lock);
    /// Makes one attempt. A lock that it gets is kept until the puppet ends.
    bool try_take(const std::string& lock);
};

}  // namespace redlock::test
