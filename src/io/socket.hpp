#pragma once

#include <poll.h>

#include <array>
#include <memory>
#include <string>

#include "io/runtime.hpp"

namespace redlock::detail {

/// A non-blocking TCP or Unix connection, with or without TLS. The `Reactor` drives it.
class Socket final : public Stream, public std::enable_shared_from_this<Socket> {
public:
    /// What all the sockets of one reactor use.
    struct Shared {
        /// Set by a socket that has something to send, or something new to be watched.
        bool needs_service = false;
        /// Not on the stack, because a caller's thread may read, and its stack may be small.
        std::array<char, 65'536> received;
    };

    /// Tries the addresses in turn.
    Socket(Runtime& runtime, Shared& shared, Addresses addresses, std::unique_ptr<TlsSession> tls,
           Listener& listener);
    ~Socket() override { close_descriptor(); }

    void write(std::string_view bytes) override;
    void close() override;
    bool accepted() const override { return connected_; }
    Address address() const override { return addresses_[tried_ - 1]; }

    pollfd interest() const;
    void on_ready(const pollfd& event);
    /// False if there was nothing to read.
    bool receive();
    /// Whether it has sent anything since the last call.
    bool take_sent() { return std::exchange(sent_, false); }
    void flush();

private:
    void try_next_address();
    void finish_connecting();
    void fail(Failure why);
    void close_descriptor();

    Runtime& runtime_;
    Shared& shared_;
    Listener* listener_;  // Null once closed.
    Timer next_address_;
    Addresses addresses_;
    std::size_t tried_ = 0;
    int connect_error_ = 0;
    int descriptor_ = -1;
    bool connected_ = false;
    bool sent_ = false;
    std::unique_ptr<TlsSession> tls_;
    std::string written_;    // Not yet sent, or with TLS not yet encrypted.
    std::string encrypted_;  // Not yet sent.
};

}  // namespace redlock::detail
