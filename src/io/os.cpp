#include "io/os.hpp"

#include <dlfcn.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <memory>
#include <new>
#include <utility>

#include <redlock/inspection.hpp>

#include "io/os_backend.hpp"

namespace redlock::detail {
namespace {

/// Callbacks run on the library's threads. By default musl gives a thread 128 KiB, and macOS 512.
constexpr std::size_t least_stack_size = std::size_t{2} << 20U;

Duration read_clock(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return std::chrono::seconds{now.tv_sec} + Duration{now.tv_nsec};
}

void set_option(int socket, int level, int option, int value) {
    setsockopt(socket, level, option, &value, sizeof value);
}

sockaddr_storage unpacked(const Address& address) {
    sockaddr_storage storage{};
    std::memcpy(&storage, address.data(), address.size());
    return storage;
}

int find_addresses(const Endpoint& endpoint, int flags, Addresses& found) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags = flags | AI_NUMERICSERV;
    addrinfo* first = nullptr;
    const int error =
        getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &first);
    if (error != 0) return error;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned{first, freeaddrinfo};
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
        found.emplace_back(reinterpret_cast<const char*>(entry->ai_addr), entry->ai_addrlen);
    }
    return 0;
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

struct ThreadStart {
    const char* name;
    std::function<void()> body;
};

void* run_thread(void* argument) {
    const std::unique_ptr<ThreadStart> start{static_cast<ThreadStart*>(argument)};
    backend::name_this_thread(start->name);
    start->body();
    return nullptr;
}

class System final : public Os {
public:
    Time now() noexcept override { return Time{read_clock(backend::boot_clock)}; }
    Millis wall_clock() noexcept override {
        return std::chrono::floor<Millis>(read_clock(CLOCK_REALTIME));
    }
    int random(std::uint64_t& value) noexcept override {
        return or_errno(getentropy(&value, sizeof value));
    }

    Addresses parse_address(const Endpoint& endpoint) override {
        Addresses found;
        if (endpoint.port != 0) {
            find_addresses(endpoint, AI_NUMERICHOST, found);
            return found;
        }
        sockaddr_un path{};
        path.sun_family = AF_UNIX;
        endpoint.host.copy(path.sun_path, sizeof path.sun_path - 1);
        return {Address{reinterpret_cast<const char*>(&path), sizeof path}};
    }
    const char* look_up(const Endpoint& endpoint, Addresses& found) override {
        const int error = find_addresses(endpoint, 0, found);
        return error == 0 ? nullptr : gai_strerror(error);
    }

    int open_socket(const Address& address) noexcept override {
        const int family = unpacked(address).ss_family;
        const int made = backend::open_socket(family);
        if (made < 0 || family == AF_UNIX) return made;
        set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
        set_option(made, SOL_SOCKET, SO_KEEPALIVE, 1);
        set_option(made, IPPROTO_TCP, backend::keepalive_idle_option, 15);
        set_option(made, IPPROTO_TCP, TCP_KEEPINTVL, 5);
        set_option(made, IPPROTO_TCP, TCP_KEEPCNT, 3);
        return made;
    }
    int connect(int socket, const Address& address) noexcept override {
        const sockaddr_storage target = unpacked(address);
        const int result = or_errno(::connect(socket, reinterpret_cast<const sockaddr*>(&target),
                                              static_cast<socklen_t>(address.size())));
        return result == -EINPROGRESS ? 0 : result;
    }
    int connect_result(int socket) noexcept override {
        int error = 0;
        socklen_t size = sizeof error;
        return getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size) < 0 ? -errno : -error;
    }
    std::ptrdiff_t send(int socket, const char* data, std::size_t size) noexcept override {
        return or_errno(::send(socket, data, size, MSG_NOSIGNAL));
    }
    std::ptrdiff_t receive(int socket, char* data, std::size_t size) noexcept override {
        return or_errno(recv(socket, data, size, 0));
    }
    void close_socket(int socket) noexcept override {
        const Uninterruptible whole;
        shutdown(socket, SHUT_RDWR);
        close(socket);
    }
    int poll(pollfd* descriptors, std::size_t count, Duration timeout) noexcept override {
        return backend::poll(descriptors, count, timeout);
    }

    int open_bell(Bell& bell) noexcept override { return backend::open_bell(bell); }
    int ring(Bell bell) noexcept override {
        const Uninterruptible whole;
        return backend::ring(bell);
    }
    int silence(Bell bell) noexcept override { return backend::silence(bell); }
    void close_bell(Bell bell) noexcept override {
        if (bell.rung != bell.heard) close(bell.rung);
        close(bell.heard);
    }

    int start_thread(const char* name, std::function<void()> body, OsThread& thread) override {
        auto start = std::make_unique<ThreadStart>(ThreadStart{name, std::move(body)});
        pthread_attr_t attributes;
        if (const int error = pthread_attr_init(&attributes)) return -error;
        std::size_t usual_size = 0;
        pthread_attr_getstacksize(&attributes, &usual_size);
        pthread_attr_setstacksize(&attributes, std::max(usual_size, least_stack_size));
        const SignalsBlocked inherited_mask;
        pthread_t started{};
        const int error = pthread_create(&started, &attributes, run_thread, start.get());
        pthread_attr_destroy(&attributes);
        if (error != 0) return -error;
        static_cast<void>(start.release());  // The thread owns it now.
        thread = OsThread{started};
        return 0;
    }
};

// Neither needs a constructor or a destructor to run, so a static client may use them.
System this_system;
std::atomic<Os*> os_in_use{&this_system};

std::atomic<unsigned> forks{0};

/// Random, the same for all threads, and drawn anew in a forked child. It takes no mutex, which a
/// child could inherit locked.
std::uint32_t process_tag() {
    // The tag is the low half. The high half is one more than the fork generation that drew it.
    static std::atomic<std::uint64_t> drawn{0};
    const std::uint64_t generation = std::uint64_t{fork_generation()} + 1;
    std::uint64_t seen = drawn;
    if (seen >> 32U != generation) {
        drawn.compare_exchange_strong(seen, generation << 32U | os_random() >> 32U);
    }
    return static_cast<std::uint32_t>(drawn);
}

struct ThreadEnd {
    void (*hook)(void*);
    void* value;
    bool put_off = false;
};

pthread_key_t thread_end_key;

// With musl, the destructor of another key destroys the `thread_local` objects, and it may come
// after this one. Setting the key again has this called once more, after all the others.
void run_thread_end(void* argument) {
    auto* const end = static_cast<ThreadEnd*>(argument);
    if (!std::exchange(end->put_off, true) && pthread_setspecific(thread_end_key, end) == 0) return;
    end->hook(end->value);
    delete end;
}

}  // namespace

Os& os() noexcept { return *os_in_use.load(std::memory_order_acquire); }

void replace_os(Os& replacement) noexcept { os_in_use.store(&replacement); }

Time BootClock::now() noexcept { return os().now(); }

unsigned fork_generation() noexcept {
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { ++forks; });
    return forks.load(std::memory_order_relaxed);
}

void stay_loaded() noexcept {
    // No guarded static: a plugin's constructor holds the loader's lock, and may get here too.
    static std::atomic<bool> pinned{false};
    Dl_info self{};
    if (pinned.exchange(true) || dladdr(&forks, &self) == 0) return;
    // It fails for the main program, which is never unloaded.
    if (dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) == nullptr) dlerror();
}

bool at_thread_end(void (*hook)(void*), void* value) noexcept {
    static const bool made = pthread_key_create(&thread_end_key, run_thread_end) == 0;
    auto* const end = new (std::nothrow) ThreadEnd{hook, value};
    if (made && end != nullptr && pthread_setspecific(thread_end_key, end) == 0) return true;
    delete end;
    return false;
}

void Signal::wait() {
#ifndef __GLIBC__
    // Other C libraries end a cancelled thread without unwinding its stack. The engine would be
    // left with pointers into that stack.
    const Uninterruptible whole;
#endif
    take();
}

}  // namespace redlock::detail

std::string redlock::process_label() {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    std::array<char, 10> tag{};
    std::snprintf(tag.data(), tag.size(), "/%08" PRIx32, detail::process_tag());
    std::string label = std::to_string(getpid()) + '@' + detail::printable(host.data());
    std::replace(label.begin(), label.end(), ' ', '_');
    return label + tag.data();
}
