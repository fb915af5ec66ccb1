#include "testing/listener.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

namespace redlock::model {
namespace {

int checked(int result, const char* call) {
    if (result >= 0) return result;
    throw std::system_error{errno, std::generic_category(),
                            std::string{"redlock::testing::Server: "} + call};
}

std::array<int, 2> open_pipe() {
    std::array<int, 2> ends{};
    checked(::pipe(ends.data()), "pipe");
    return ends;
}

}  // namespace

Descriptor::Descriptor(int result, const char* call) : number_{checked(result, call)} {
    ::fcntl(number_, F_SETFD, FD_CLOEXEC);
    ::fcntl(number_, F_SETFL, O_NONBLOCK);
}

Descriptor::~Descriptor() { ::close(number_); }

Listener::Listener(const std::string& path, Database& database)
    : database_{database},
      socket_{::socket(AF_UNIX, SOCK_STREAM, 0), "socket"},
      interruption_{open_pipe()} {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    if (path.size() >= sizeof address.sun_path) {
        throw std::system_error{make_error_code(std::errc::filename_too_long),
                                "redlock::testing::Server: set a shorter TMPDIR for " + path};
    }
    path.copy(address.sun_path, path.size());
    ::unlink(path.c_str());
    checked(::bind(socket_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "bind");
    checked(::listen(socket_.get(), SOMAXCONN), "listen");
}

// Closing alone would not end a socket that a forked child has inherited.
Listener::~Listener() {
    ::shutdown(socket_.get(), SHUT_RDWR);
    for (Connection& connection : connections_) {
        ::shutdown(connection.socket.get(), SHUT_RDWR);
        database_.forget(connection.session);
    }
}

void Listener::serve() {
    while (turn(-1)) continue;
}

void Listener::interrupt() const {
    // It fails only on a full pipe, which interrupts as well.
    [[maybe_unused]] const ssize_t written = ::write(interruption_.writer.get(), "!", 1);
}

void Listener::serve_until(const std::function<bool()>& done, std::chrono::milliseconds limit) {
    using Clock = std::chrono::steady_clock;
    const auto end = Clock::now() + limit;
    for (auto now = Clock::now(); now < end && !done(); now = Clock::now()) {
        turn(static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(end - now).count()));
    }
}

// A client retries a command at once only if the connection had got past its handshake. One that
// has run no script needs no hanging up: its checks are still to come.
void Listener::hang_up_on_clients() {
    for (Connection& each : connections_) each.session.closing |= each.session.ran_script;
}

bool Listener::hang_ups_seen() const {
    return std::none_of(connections_.begin(), connections_.end(),
                        [](const Connection& each) { return each.session.closing; });
}

/// Waits once, and serves whoever is ready. False if it was interrupted.
bool Listener::turn(int timeout_ms) {
    std::vector<pollfd> watched{{interruption_.reader.get(), POLLIN, 0},
                                {socket_.get(), POLLIN, 0}};
    for (const auto& [socket, session, hung_up] : connections_) {
        const bool sends = !hung_up && (session.closing || !session.output.empty());
        watched.push_back({socket.get(), static_cast<short>(POLLIN | (sends ? POLLOUT : 0)), 0});
    }
    ::poll(watched.data(), static_cast<nfds_t>(watched.size()), timeout_ms);

    auto connection = connections_.begin();
    for (std::size_t i = 2; i < watched.size(); ++i) {
        if (watched[i].revents == 0 || exchange(*connection)) {
            ++connection;
        } else {
            database_.forget(connection->session);
            connection = connections_.erase(connection);
        }
    }
    if (watched[1].revents != 0) accept_connections();
    char interruption = 0;
    return watched[0].revents == 0 || ::read(interruption_.reader.get(), &interruption, 1) != 1;
}

void Listener::accept_connections() {
    for (;;) {
        const int accepted = ::accept(socket_.get(), nullptr, nullptr);
        if (accepted < 0) return;
        connections_.emplace_back(accepted);
    }
}

/// Reads, runs and answers as far as it can without waiting. False once the peer has gone.
bool Listener::exchange(Connection& connection) {
    auto& [socket, session, hung_up] = connection;
    std::array<char, 16'384> chunk;
    ssize_t size = 0;
    while ((size = ::recv(socket.get(), chunk.data(), chunk.size(), 0)) > 0) {
        if (!hung_up) session.input.append(chunk.data(), static_cast<std::size_t>(size));
    }
    const bool open = size < 0 && errno == EAGAIN;
    if (hung_up) return open;

    database_.serve(session);
    if (!session.output.empty()) {
        size = ::send(socket.get(), session.output.data(), session.output.size(), MSG_NOSIGNAL);
        if (size < 0) return open && errno == EAGAIN;
        session.output.erase(0, static_cast<std::size_t>(size));
    }
    hung_up = session.closing && session.output.empty();
    if (hung_up) ::shutdown(socket.get(), SHUT_WR);
    return open;
}

}  // namespace redlock::model
