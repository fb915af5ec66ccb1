#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <deque>
#include <iostream>
#include <system_error>
#include <vector>

#include "workload.hpp"

// The tests' proxy is made for faults. This one keeps its delay accurate without spinning, which
// would take a core from the measured processes. Waking a thread can take tens of microseconds, so
// it counts from when the kernel received the bytes, and sets its timer early by as much as timers
// have been late.

namespace bench {
namespace {

using std::chrono::nanoseconds;

int loopback_socket(int port, int (*attach)(int, const sockaddr*, socklen_t)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;
    // Accepted sockets inherit both options.
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(descriptor, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
    if (attach(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
        throw std::system_error{errno, std::generic_category(), "port " + std::to_string(port)};
    }
    return descriptor;
}

struct Chunk {
    Clock::time_point due;
    int to;
    std::string bytes;  // Empty for the end of the stream.
};

struct Arrival {
    Clock::time_point time;
    std::string bytes;  // Empty for the end of the stream.
};

Arrival receive(int descriptor) {
    static std::array<char, 65536> buffer;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control{};
    iovec space{buffer.data(), buffer.size()};
    msghdr message{};
    message.msg_iov = &space;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    const auto size = recvmsg(descriptor, &message, 0);
    if (size <= 0) return {Clock::now(), {}};

    nanoseconds age{0};
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
        timespec stamp{};  // By the system clock.
        std::memcpy(&stamp, CMSG_DATA(header), sizeof stamp);
        age = std::chrono::system_clock::now().time_since_epoch() -
              std::chrono::seconds{stamp.tv_sec} - nanoseconds{stamp.tv_nsec};
    }
    return {Clock::now() - std::max(age, nanoseconds{0}),
            {buffer.data(), static_cast<std::size_t>(size)}};
}

/// Moves an estimate of the median lateness of timers one step towards a new sample.
nanoseconds follow(nanoseconds estimate, nanoseconds sample) {
    constexpr std::chrono::microseconds step{2};
    return sample > estimate ? estimate + step : estimate - step;
}

void deliver(const Chunk& chunk) {
    if (chunk.bytes.empty()) {
        shutdown(chunk.to, SHUT_WR);
    } else {
        send(chunk.to, chunk.bytes.data(), chunk.bytes.size(), MSG_NOSIGNAL);
    }
}

}  // namespace

Figures delay(const Settings& settings) {
    const std::chrono::microseconds each_way{whole(settings, "round_trip_us") / 2};
    const int listener = loopback_socket(whole(settings, "port"), bind);
    listen(listener, SOMAXCONN);
    prctl(PR_SET_TIMERSLACK, 1);
    std::cout << "ready" << std::endl;

    // After the listener come pairs: a client, then its connection to the server. A run makes few,
    // so they stay open to its end.
    std::vector<pollfd> polled{{listener, POLLIN, 0}};
    std::vector<int> other_end{-1};
    std::deque<Chunk> chunks;
    nanoseconds lateness{0};
    for (;;) {
        const auto now = Clock::now();
        for (; !chunks.empty() && chunks.front().due - lateness <= now; chunks.pop_front()) {
            deliver(chunks.front());
        }
        const auto alarm = chunks.empty() ? now : chunks.front().due - lateness;
        const auto pause = std::max<nanoseconds>(alarm - Clock::now(), nanoseconds{0});
        const timespec timeout{pause.count() / 1'000'000'000, pause.count() % 1'000'000'000};
        const int ready =
            ppoll(polled.data(), polled.size(), chunks.empty() ? nullptr : &timeout, nullptr);
        if (ready == 0 && pause.count() > 0) {
            // The limit keeps a busy machine from shortening the delay by much.
            lateness = std::min<nanoseconds>(follow(lateness, Clock::now() - alarm), each_way / 4);
        }

        for (std::size_t i = 1; i < polled.size(); ++i) {
            if (polled[i].revents == 0) continue;
            auto arrival = receive(polled[i].fd);
            if (arrival.bytes.empty()) polled[i].fd = -1;
            chunks.push_back({arrival.time + each_way, other_end[i], std::move(arrival.bytes)});
        }
        if (polled[0].revents != 0) {
            const int client = accept(listener, nullptr, nullptr);
            const int server = loopback_socket(whole(settings, "server_port"), connect);
            polled.insert(polled.end(), {{client, POLLIN, 0}, {server, POLLIN, 0}});
            other_end.insert(other_end.end(), {server, client});
        }
    }
}

}  // namespace bench
