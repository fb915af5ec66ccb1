#include "redis/platform.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include <redlock/error.hpp>

namespace redlock::detail {
namespace {

std::atomic<unsigned> forks{0};

[[noreturn]] void throw_os_error(const std::string& action, int code) {
    throw Error{Errc::unavailable,
                "cannot " + action + ": " + std::generic_category().message(code)};
}

void set_option(int descriptor, int level, int option, int value) {
    setsockopt(descriptor, level, option, &value, sizeof value);
}

class SignalsBlocked {
public:
    SignalsBlocked() {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before_);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

}  // namespace

Time BootClock::now() noexcept {
    timespec now{};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return Time{std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec}};
}

std::uint64_t os_random() {
    std::uint64_t value = 0;
    if (getentropy(&value, sizeof value) != 0) throw_os_error("read random bytes", errno);
    return value;
}

unsigned fork_generation() noexcept {
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { ++forks; });
    return forks.load(std::memory_order_relaxed);
}

std::thread start_thread(const char* name, std::function<void()> body) {
    const SignalsBlocked inherited_mask;
    try {
        return std::thread{[name, run = std::move(body)] {
            pthread_setname_np(pthread_self(), name);
            run();
        }};
    } catch (const std::system_error& error) {
        throw_os_error("start a thread", error.code().value());
    }
}

int open_socket(int family) {
    const int descriptor = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor >= 0 && family != AF_UNIX) {
        set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, 15);
        set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, 5);
        set_option(descriptor, IPPROTO_TCP, TCP_KEEPCNT, 3);
    }
    return descriptor;
}

ssize_t send_quietly(int descriptor, const char* data, std::size_t size) {
    return send(descriptor, data, size, MSG_NOSIGNAL);
}

void wait_for_events(std::vector<pollfd>& descriptors, Duration timeout) {
    const timespec limit{timeout / 1s, (timeout % 1s).count()};
    ppoll(descriptors.data(), descriptors.size(), timeout == Duration::max() ? nullptr : &limit,
          nullptr);
}

Bell::Bell() : descriptor_{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)} {
    if (descriptor_ < 0) throw_os_error("open a descriptor", errno);
}

Bell::~Bell() { close(descriptor_); }

void Bell::ring() const { eventfd_write(descriptor_, 1); }

void Bell::silence() const {
    eventfd_t rings = 0;
    eventfd_read(descriptor_, &rings);
}

}  // namespace redlock::detail
