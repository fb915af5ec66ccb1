#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <deque>
#include <iostream>
#include <system_error>
#include <vector>

#include "workload.hpp"

// The tests' proxy is made for faults. This one keeps a delay to within microseconds, and costs
// the measured processes little CPU.

namespace bench {
namespace {

using Time = std::chrono::steady_clock::time_point;

int loopback_socket(int port, int (*attach)(int, const sockaddr*, socklen_t)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // Accepted ones inherit it.
    if (attach(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
        throw std::system_error{errno, std::generic_category(), "port " + std::to_string(port)};
    }
    return descriptor;
}

struct Chunk {
    Time due;
    int to;
    std::string bytes;  // Empty for the end of the stream.
};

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
    std::array<char, 65536> buffer{};
    for (;;) {
        const Time now = Time::clock::now();
        for (; !chunks.empty() && chunks.front().due <= now; chunks.pop_front()) {
            deliver(chunks.front());
        }
        const std::chrono::nanoseconds pause = chunks.empty() ? each_way : chunks.front().due - now;
        const timespec timeout{pause.count() / 1'000'000'000, pause.count() % 1'000'000'000};
        ppoll(polled.data(), polled.size(), chunks.empty() ? nullptr : &timeout, nullptr);

        for (std::size_t i = 1; i < polled.size(); ++i) {
            if (polled[i].revents == 0) continue;
            const auto size = read(polled[i].fd, buffer.data(), buffer.size());
            if (size <= 0) polled[i].fd = -1;
            chunks.push_back({Time::clock::now() + each_way,
                              other_end[i],
                              {buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0}});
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
