#include "redis/socket.hpp"

#include <netdb.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "redis/platform.hpp"

namespace redlock::detail {
namespace {

/// How long one address may stay silent while another is still to be tried.
constexpr Duration address_patience = 500ms;

std::string os_message(int code) { return std::generic_category().message(code); }

bool would_block() { return errno == EAGAIN || errno == EINTR; }

Failure broken() { return {Errc::unavailable, "the connection broke (" + os_message(errno) + ")"}; }

int look_up(const Endpoint& endpoint, int flags, std::vector<Address>& addresses) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_STREAM;
    hints.ai_flags = flags | AI_NUMERICSERV;
    addrinfo* found = nullptr;
    const int error =
        getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
    if (error != 0) return error;
    for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
        Address& address = addresses.emplace_back();
        address.size = entry->ai_addrlen;
        std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
    }
    freeaddrinfo(found);
    return 0;
}

}  // namespace

std::vector<Address> literal_addresses(const Endpoint& endpoint) {
    std::vector<Address> addresses;
    if (endpoint.port != 0) {
        look_up(endpoint, AI_NUMERICHOST, addresses);
        return addresses;
    }
    sockaddr_un path{};
    path.sun_family = AF_UNIX;
    endpoint.host.copy(path.sun_path, sizeof path.sun_path - 1);
    Address& address = addresses.emplace_back();
    address.size = sizeof path;
    std::memcpy(&address.storage, &path, sizeof path);
    return addresses;
}

std::optional<Failure> resolve(const Endpoint& endpoint, std::vector<Address>& addresses) {
    addresses = literal_addresses(endpoint);
    const int error = addresses.empty() ? look_up(endpoint, 0, addresses) : 0;
    if (error == 0) return std::nullopt;
    return Failure{Errc::unavailable, std::string{"cannot resolve the host ("} +
                                          gai_strerror(error) + "); check its name"};
}

Socket::Socket(Runtime& runtime, Listener& listener, bool& needs_service)
    : runtime_{runtime},
      listener_{&listener},
      needs_service_{needs_service},
      next_address_{Timer::calling<&Socket::try_next_address>(runtime, this)} {}

void Socket::connect(std::vector<Address> addresses, std::unique_ptr<TlsSession> tls) {
    if (listener_ == nullptr) return;
    addresses_ = std::move(addresses);
    tls_ = std::move(tls);
    // Through the timer, so that the listener never hears of a failure from within `dial`.
    next_address_.set(runtime_.now());
}

void Socket::try_next_address() {
    needs_service_ = true;
    while (!addresses_.empty()) {
        close_descriptor();
        const Address address = addresses_.front();
        addresses_.erase(addresses_.begin());
        descriptor_ = open_socket(address.storage.ss_family);
        const auto* target = reinterpret_cast<const sockaddr*>(&address.storage);
        if (descriptor_ >= 0 &&
            (::connect(descriptor_, target, address.size) == 0 || errno == EINPROGRESS)) {
            next_address_.set(addresses_.empty() ? never : runtime_.now() + address_patience);
            return;
        }
        connect_error_ = errno;
    }
    fail({Errc::unavailable, "cannot connect (" + os_message(connect_error_) +
                                 "); check that Redis is running there"});
}

void Socket::finish_connecting() {
    // The event may be one that another thread saw for an earlier address.
    std::vector<pollfd> current{interest()};
    wait_for_events(current, 0s);
    if (current[0].revents == 0) return;

    socklen_t size = sizeof connect_error_;
    getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &connect_error_, &size);
    if (connect_error_ != 0) return try_next_address();
    next_address_.cancel();
    connected_ = true;
    needs_service_ = true;
}

void Socket::write(std::string_view bytes) {
    written_ += bytes;
    needs_service_ = true;
}

pollfd Socket::interest() const {
    const bool blocked = !connected_ || !(tls_ ? encrypted_ : written_).empty();
    return {descriptor_, static_cast<short>(blocked ? POLLIN | POLLOUT : POLLIN), 0};
}

void Socket::on_ready(const pollfd& event) {
    if (event.fd != descriptor_) return;
    if (!connected_) return finish_connecting();
    if ((event.revents & POLLOUT) != 0) needs_service_ = true;
    if ((event.revents & ~POLLOUT) != 0) receive();
}

void Socket::receive() {
    std::array<char, 65'536> buffer;
    const ssize_t size = recv(descriptor_, buffer.data(), buffer.size(), 0);
    if (size == 0) return fail({Errc::unavailable, "the server closed the connection"});
    if (size < 0) return would_block() ? void() : fail(broken());
    const std::string_view bytes{buffer.data(), static_cast<std::size_t>(size)};
    if (!tls_) return listener_->on_data(bytes);

    std::string plain;
    try {
        plain = tls_->decrypt(bytes);
    } catch (const Error& error) {
        return fail({error.errc(), error.what()});
    }
    needs_service_ = true;
    if (!plain.empty()) listener_->on_data(plain);
}

void Socket::flush() {
    if (!connected_) return;
    try {
        if (tls_) tls_->encrypt(written_, encrypted_);
    } catch (const Error& error) {
        return fail({error.errc(), error.what()});
    }
    std::string& wire = tls_ ? encrypted_ : written_;
    if (wire.empty()) return;
    const ssize_t size = send_quietly(descriptor_, wire.data(), wire.size());
    // Receiving reports a broken connection, after any last words from the server.
    if (size < 0) return would_block() ? void() : wire.clear();
    wire.erase(0, static_cast<std::size_t>(size));
}

void Socket::fail(Failure why) {
    const auto self = shared_from_this();
    Listener* listener = listener_;
    close();
    if (listener != nullptr) listener->on_closed(std::move(why));
}

void Socket::close() {
    listener_ = nullptr;
    connected_ = false;
    next_address_.cancel();
    close_descriptor();
}

void Socket::close_descriptor() {
    if (descriptor_ < 0) return;
    // A forked child, or a thread in `poll()`, would keep the connection open through `close`.
    shutdown(descriptor_, SHUT_RDWR);
    ::close(std::exchange(descriptor_, -1));
}

}  // namespace redlock::detail
