#pragma once

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "io/endpoint.hpp"
#include "io/failure.hpp"
#include "io/os_thread.hpp"
#include "io/time.hpp"

// All that the library asks of the operating system. `os.cpp` defines it, and leaves what
// differs between systems to a back end: see `os_backend.hpp`.

namespace redlock::detail {

/// The calls that can fail, return short or take long. A test puts its own in their place.
/// Thread-safe. A negative result is minus an `errno` value.
class Os {
public:
    /// A descriptor to poll, and the one that makes it readable. They may be the same.
    struct Bell {
        int heard = -1;
        int rung = -1;
    };

    /// Monotonic, and counting the time that the machine was suspended.
    virtual Time now() noexcept = 0;
    virtual Millis wall_clock() noexcept = 0;
    virtual int random(std::uint64_t& value) noexcept = 0;

    /// The addresses of a path or a numeric host; none for a name. It never blocks.
    virtual Addresses parse_address(const Endpoint& endpoint) = 0;
    /// Looks a name up, and may block. Returns the resolver's error text, or null on success.
    virtual const char* look_up(const Endpoint& endpoint, Addresses& found) = 0;

    /// Non-blocking and close-on-exec; for TCP, with keepalive and without delay.
    virtual int open_socket(const Address& address) noexcept = 0;
    /// Zero once connecting has begun.
    virtual int connect(int socket, const Address& address) noexcept = 0;
    /// The result of a `connect` that has finished.
    virtual int connect_result(int socket) noexcept = 0;
    /// Raises no SIGPIPE.
    virtual std::ptrdiff_t send(int socket, const char* data, std::size_t size) noexcept = 0;
    virtual std::ptrdiff_t receive(int socket, char* data, std::size_t size) noexcept = 0;
    /// Ends the connection even if a forked child, or a thread in `poll`, still refers to it.
    virtual void close_socket(int socket) noexcept = 0;
    /// `Duration::max()` waits without limit. Any other timeout is between zero and a day, and may
    /// be rounded up to a millisecond.
    virtual int poll(pollfd* descriptors, std::size_t count, Duration timeout) noexcept = 0;

    virtual int open_bell(Bell& bell) noexcept = 0;
    virtual int ring(Bell bell) noexcept = 0;
    virtual int silence(Bell bell) noexcept = 0;
    virtual void close_bell(Bell bell) noexcept = 0;

    /// The thread has all signals blocked, so the host's handlers never run on it. Its stack
    /// has at least 2 MiB.
    virtual int start_thread(const char* name, std::function<void()> body, OsThread& thread) = 0;

protected:
    ~Os() = default;
};

Os& os() noexcept;
/// For tests. `replacement` must outlive every thread of the library.
void replace_os(Os& replacement) noexcept;

/// A counter that rises in the child at each `fork()`.
unsigned fork_generation() noexcept;
/// Makes `dlclose` leave this code in memory, where threads and their exit hooks need it.
void stay_loaded() noexcept;

/// Has `hook(value)` called when this thread ends, after its `thread_local` objects are gone.
/// A thread can have one such hook at a time. False if the system has no room for it.
bool at_thread_end(void (*hook)(void*), void* value) noexcept;

/// Puts off `pthread_cancel` of this thread for as long as it exists.
class Uninterruptible {
public:
    Uninterruptible() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    Uninterruptible(const Uninterruptible&) = delete;
    Uninterruptible& operator=(const Uninterruptible&) = delete;
    ~Uninterruptible() { pthread_setcancelstate(before_, nullptr); }

private:
    int before_ = 0;
};

/// A counting semaphore. Its waiter may destroy it as soon as `wait` has returned.
class Signal {
public:
    Signal() noexcept;
    Signal(const Signal&) = delete;
    Signal& operator=(const Signal&) = delete;
    ~Signal();

    void post() noexcept;
    /// With glibc, a cancellation point.
    void wait();

private:
    struct Counter {
        pthread_mutex_t mutex;
        pthread_cond_t raised;
        unsigned count;
    };

    void take();

    // A back end uses one of them. With both here, no other file depends on which is built.
    union {
        sem_t semaphore_;
        Counter counter_;
    };
};

// The same on every system.

inline std::string os_message(std::ptrdiff_t result) {
    return std::generic_category().message(static_cast<int>(-result));
}

/// Throws `unavailable` if `result` is an error.
inline void require(int result, const char* action) {
    if (result >= 0) return;
    throw Error{Errc::unavailable, std::string{"cannot "} + action + ": " + os_message(result)};
}

inline std::uint64_t os_random() {
    std::uint64_t value = 0;
    require(os().random(value), "read random bytes");
    return value;
}

inline OsThread start_thread(const char* name, std::function<void()> body) {
    OsThread thread;
    require(os().start_thread(name, std::move(body), thread), "start a thread");
    return thread;
}

}  // namespace redlock::detail
