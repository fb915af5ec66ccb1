// The back end for Linux, with glibc or musl.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "io/os_backend.hpp"

namespace redlock::detail {
namespace backend {

const clockid_t boot_clock = CLOCK_BOOTTIME;
const int keepalive_idle_option = TCP_KEEPIDLE;

int open_socket(int family) noexcept {
    return or_errno(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int poll(pollfd* descriptors, std::size_t count, Duration timeout) noexcept {
    const timespec limit{timeout / 1s, (timeout % 1s).count()};
    return or_errno(
        ppoll(descriptors, count, timeout == Duration::max() ? nullptr : &limit, nullptr));
}

int open_bell(Os::Bell& bell) noexcept {
    return bell.heard = bell.rung = or_errno(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
}

int ring(Os::Bell bell) noexcept { return or_errno(eventfd_write(bell.rung, 1)); }

int silence(Os::Bell bell) noexcept {
    eventfd_t rings = 0;
    return or_errno(eventfd_read(bell.heard, &rings));
}

void name_this_thread(const char* name) noexcept { pthread_setname_np(pthread_self(), name); }

}  // namespace backend

Signal::Signal() noexcept : semaphore_{} { sem_init(&semaphore_, 0, 0); }

Signal::~Signal() { sem_destroy(&semaphore_); }

void Signal::post() noexcept { sem_post(&semaphore_); }

void Signal::take() {
    while (sem_wait(&semaphore_) != 0) {
        // Interrupted by a signal handler.
    }
}

}  // namespace redlock::detail
