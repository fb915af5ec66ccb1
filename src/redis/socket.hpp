#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <memory>
#include <string>
#include <vector>

#include "redis/runtime.hpp"
#include "redis/tls.hpp"

namespace redlock::detail {

struct Address {
    sockaddr_storage storage{};
    socklen_t size = 0;
};

/// The addresses of a path or a numeric host; none for a name.
std::vector<Address> literal_addresses(const Endpoint& endpoint);

/// Looks a name up, so it may block.
std::optional<Failure> resolve(const Endpoint& endpoint, std::vector<Address>& addresses);

/// A non-blocking TCP or Unix connection, with or without TLS. The `Reactor` drives it.
class Socket final : public Stream, public std::enable_shared_from_this<Socket> {
public:
    /// Sets `needs_service` whenever it has something to send, or something new to be watched.
    Socket(Runtime& runtime, Listener& listener, bool& needs_service);
    ~Socket() override { close_descriptor(); }

    /// Tries the addresses in turn.
    void connect(std::vector<Address> addresses, std::unique_ptr<TlsSession> tls);
    void fail(Failure why);

    void write(std::string_view bytes) override;
    void close() override;

    pollfd interest() const;
    void on_ready(const pollfd& event);
    void flush();

private:
    void try_next_address();
    void finish_connecting();
    void receive();
    void close_descriptor();

    Runtime& runtime_;
    Listener* listener_;  // Null once closed.
    bool& needs_service_;
    Timer next_address_;
    std::vector<Address> addresses_;  // Those not yet tried.
    int connect_error_ = 0;
    int descriptor_ = -1;
    bool connected_ = false;
    std::unique_ptr<TlsSession> tls_;
    std::string written_;    // Not yet sent, or with TLS not yet encrypted.
    std::string encrypted_;  // Not yet sent.
};

}  // namespace redlock::detail
