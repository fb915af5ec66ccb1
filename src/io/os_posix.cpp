// The back end for macOS. Only three names are particular to that system, so it also runs on Linux.

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "io/os_backend.hpp"

namespace redlock::detail {
namespace backend {
namespace {

/// macOS cannot open a descriptor with these flags. Neither call can fail on a new one.
void set_flags(int descriptor) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    fcntl(descriptor, F_SETFL, O_NONBLOCK);
}

}  // namespace

#ifdef __APPLE__
// This is mach_continuous_time(), which advances during sleep. On Linux the same name does not.
const clockid_t boot_clock = CLOCK_MONOTONIC_RAW;
const int keepalive_idle_option = TCP_KEEPALIVE;
void name_this_thread(const char* name) noexcept { pthread_setname_np(name); }
#else
const clockid_t boot_clock = CLOCK_BOOTTIME;
const int keepalive_idle_option = TCP_KEEPIDLE;
void name_this_thread(const char* name) noexcept { pthread_setname_np(pthread_self(), name); }
#endif

int open_socket(int family) noexcept {
    const int made = or_errno(socket(family, SOCK_STREAM, 0));
    if (made >= 0) set_flags(made);
    return made;
}

int poll(pollfd* descriptors, std::size_t count, Duration timeout) noexcept {
    // Rounded up, or the caller would spin through the last millisecond before each timer.
    const Millis limit = timeout == Duration::max() ? -1ms : std::chrono::ceil<Millis>(timeout);
    return or_errno(
        ::poll(descriptors, static_cast<nfds_t>(count), static_cast<int>(limit.count())));
}

int open_bell(Os::Bell& bell) noexcept {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) < 0) return -errno;
    for (const int end : ends) set_flags(end);
    bell = {ends[0], ends[1]};
    return bell.heard;
}

// The pipe's reading end is closed last, so this raises no SIGPIPE. A full pipe is no error: its
// reader will wake anyway.
int ring(Os::Bell bell) noexcept {
    return write(bell.rung, "!", 1) == 1 || errno == EAGAIN ? 0 : -errno;
}

int silence(Os::Bell bell) noexcept {
    std::array<char, 256> rings;
    ssize_t size = 0;
    do {
        size = read(bell.heard, rings.data(), rings.size());
    } while (size == ssize_t{sizeof rings});
    return size >= 0 || errno == EAGAIN ? 0 : -errno;
}

}  // namespace backend

// macOS has no unnamed semaphores. `std::condition_variable` will not do either: its wait may be
// `noexcept`, and then `pthread_cancel` ends the program.
Signal::Signal() noexcept : counter_{PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0} {}

Signal::~Signal() {
    pthread_cond_destroy(&counter_.raised);
    pthread_mutex_destroy(&counter_.mutex);
}

void Signal::post() noexcept {
    pthread_mutex_lock(&counter_.mutex);
    ++counter_.count;
    // Under the mutex, because the waiter may destroy all this as soon as it has seen the count.
    pthread_cond_signal(&counter_.raised);
    pthread_mutex_unlock(&counter_.mutex);
}

void Signal::take() {
    pthread_mutex_lock(&counter_.mutex);
    // A thread that is cancelled in the wait has the mutex again while it unwinds.
    const auto unlock = [](pthread_mutex_t* mutex) { pthread_mutex_unlock(mutex); };
    const std::unique_ptr<pthread_mutex_t, decltype(unlock)> locked{&counter_.mutex, unlock};
    while (counter_.count == 0) pthread_cond_wait(&counter_.raised, &counter_.mutex);
    --counter_.count;
}

}  // namespace redlock::detail
