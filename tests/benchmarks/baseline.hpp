#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include <hiredis/hiredis.h>

#include "workload.hpp"

namespace bench {

/// A blocking hiredis connection to a loopback port, for one thread. Failures throw.
class Connection {
public:
    using Reply = std::unique_ptr<redisReply, void (*)(void*)>;

    explicit Connection(int port);
    Reply call(std::initializer_list<std::string_view> words);

private:
    std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
    std::string request_;  // Reused, so that formatting allocates nothing.
};

/// The lock that one writes by hand: SET NX PX, a compare-and-delete script, and a poll each
/// millisecond. It has no token, watchdog, timeout or reconnection to pay for. On request it
/// takes a token that outlives a loss of data, which shows the least that one costs.
class BaselineLock {
public:
    BaselineLock(int port, const std::string& name, bool with_token = false);

    bool try_lock_until(Clock::time_point end);
    void unlock();

private:
    bool try_lock();

    Connection connection_;
    std::string key_;
    std::string script_;
    std::string token_script_;  // Empty if it takes no token.
    std::string owner_;         // A random stem, then the serial of the hold.
    std::size_t stem_size_;
    std::uint64_t serial_ = 0;
};

/// The library's own two scripts for a free mutex, with its keys and arguments, sent by hand. It is
/// as fast as the library would be if its C++ cost nothing.
class ScriptsLock {
public:
    ScriptsLock(int port, const std::string& name);

    bool try_lock_until(Clock::time_point end);
    void unlock();

private:
    Connection connection_;
    std::string key_;
    std::string queue_;
    std::string waiters_;
};

}  // namespace bench
