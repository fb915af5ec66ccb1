// A peer that answers with nonsense, seen through the public API.

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <string>
#include <thread>
#include <utility>

#include <redlock/redlock.hpp>

#include "support/expectations.hpp"
#include "support/port.hpp"
#include "support/socket.hpp"

namespace redlock::test {
namespace {

using namespace std::chrono_literals;

struct BadReply {
    const char* name;
    std::string start;
    /// Follows `start` over and over, until the client hangs up.
    std::string filler{};
};

std::ostream& operator<<(std::ostream& out, const BadReply& reply) { return out << reply.name; }

/// Gives its first connection a bad reply, and then takes no more.
class MockServer {
public:
    MockServer(BadReply reply, bool after_handshake)
        : reply_{std::move(reply)}, after_handshake_{after_handshake} {
        turn_on(listener_, SOL_SOCKET, SO_REUSEADDR);
        bind_loopback(listener_, port_.number());
        checked(::listen(listener_.get(), 1), "listen");
        thread_ = std::thread{[this] { serve(); }};
    }
    ~MockServer() {
        ::shutdown(listener_.get(), SHUT_RDWR);
        thread_.join();
    }

    std::string address() const { return port_.address(); }
    std::size_t sent() const { return sent_; }

private:
    void serve() {
        pollfd pending{listener_.get(), POLLIN, 0};
        ::poll(&pending, 1, -1);
        peer_ = Descriptor{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
        receive();
        if (after_handshake_) {
            send("*0\r\n+redis_version:7.0.0\r\n");
            receive();
        }
        ::shutdown(listener_.get(), SHUT_RDWR);
        send(reply_.start);
        std::string chunk;
        while (!reply_.filler.empty() && chunk.size() < 65'536) chunk += reply_.filler;
        while (chunk.empty() ? receive() : send(chunk)) continue;
    }

    bool receive() const {
        std::array<char, 65'536> bytes{};
        return ::recv(peer_.get(), bytes.data(), bytes.size(), 0) > 0;
    }

    bool send(const std::string& bytes) {
        sent_ += bytes.size();
        return ::send(peer_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
    }

    const BadReply reply_;
    const bool after_handshake_;
    const Port port_;
    const Descriptor listener_ = tcp_socket();
    Descriptor peer_;
    std::atomic<std::size_t> sent_{0};
    std::thread thread_;
};

class Nonsense : public testing::TestWithParam<BadReply> {
protected:
    static void expect_protocol_error(bool after_handshake) {
        const MockServer server{GetParam(), after_handshake};
        // A timeout would give `unavailable`, so the error below comes from the bytes alone.
        ClientOptions options;
        options.connect_timeout = options.command_timeout = 60s;
        // The mock takes no release, and the client gives up on it after a lease.
        const Mutex mutex = Client{server.address(), options}.mutex("name", fixed(10ms));

        EXPECT_TRUE(fails_with(Errc::protocol, server.address(),
                               [&] { static_cast<void>(mutex.try_acquire()); }));
        // The client's limit of 8 MiB, and whatever the kernel has buffered.
        EXPECT_LT(server.sent(), std::size_t{64} << 20U);
    }
};

TEST_P(Nonsense, InTheHandshakeIsAProtocolError) { expect_protocol_error(false); }
TEST_P(Nonsense, InReplyToAnAcquireIsAProtocolError) { expect_protocol_error(true); }

INSTANTIATE_TEST_SUITE_P(, Nonsense,
                         testing::Values(BadReply{"Http", "HTTP/1.1 400 Bad Request\r\n\r\n"},
                                         BadReply{"BadLength", "$many\r\n"},
                                         BadReply{"HugeCount", "*2000000000\r\n"},
                                         BadReply{"EndlessLine", "+", "a"},
                                         BadReply{"EndlessString", "$2000000000\r\n", "a"},
                                         BadReply{"EndlessNesting", "", "*1\r\n"}),
                         testing::PrintToStringParamName{});

}  // namespace
}  // namespace redlock::test
