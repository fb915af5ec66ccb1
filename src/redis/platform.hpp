#pragma once

#include <poll.h>

#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "redis/time.hpp"

// Every call that is particular to Linux is behind this header.

namespace redlock::detail {

/// From the kernel's generator.
std::uint64_t os_random();

/// Rises in the child at each `fork()`.
unsigned fork_generation() noexcept;

/// The thread has all signals blocked, so the host's handlers never run on it.
std::thread start_thread(const char* name, std::function<void()> body);

/// Non-blocking and close-on-exec; for TCP, with keepalive and without delay. -1 on failure.
int open_socket(int family);

/// `send()` without SIGPIPE.
ssize_t send_quietly(int descriptor, const char* data, std::size_t size);

/// `poll()` with a fine timeout, which is `Duration::max()` for none.
void wait_for_events(std::vector<pollfd>& descriptors, Duration timeout);

/// A descriptor that any thread can make readable, to end another's `poll()`.
class Bell {
public:
    Bell();
    Bell(const Bell&) = delete;
    Bell& operator=(const Bell&) = delete;
    ~Bell();

    int descriptor() const { return descriptor_; }
    void ring() const;
    void silence() const;

private:
    int descriptor_;
};

}  // namespace redlock::detail
