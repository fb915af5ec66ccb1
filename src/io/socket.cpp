#include "io/socket.hpp"

#include "io/os.hpp"

namespace redlock::detail {
namespace {

/// How long one address may stay silent while another is still to be tried.
constexpr Duration address_patience = 500ms;

bool would_block(std::ptrdiff_t result) { return result == -EAGAIN || result == -EINTR; }

Failure broken(std::ptrdiff_t result) {
    return {Errc::unavailable, "the connection broke (" + os_message(result) + ")"};
}

}  // namespace

Socket::Socket(Runtime& runtime, Shared& shared, Addresses addresses,
               std::unique_ptr<TlsSession> tls, Listener& listener)
    : runtime_{runtime},
      shared_{shared},
      listener_{&listener},
      next_address_{Timer::calling<&Socket::try_next_address>(runtime, this)},
      addresses_{std::move(addresses)},
      tls_{std::move(tls)} {
    // Through the timer, so that the listener never hears of a failure from within `dial`.
    next_address_.set(runtime_.now());
}

void Socket::try_next_address() {
    shared_.needs_service = true;
    while (tried_ < addresses_.size()) {
        close_descriptor();
        const Address& address = addresses_[tried_++];
        descriptor_ = os().open_socket(address);
        connect_error_ = descriptor_ < 0 ? descriptor_ : os().connect(descriptor_, address);
        if (connect_error_ < 0) continue;
        const bool last = tried_ == addresses_.size();
        return next_address_.set(last ? never : runtime_.now() + address_patience);
    }
    fail(Failure::caused_by(
        Cause::no_connection, Errc::unavailable,
        "cannot connect (" + os_message(connect_error_) + "); check that Redis is running there"));
}

void Socket::finish_connecting() {
    // The event may be one that another thread saw for an earlier address.
    pollfd current = interest();
    if (os().poll(&current, 1, 0s) <= 0) return;

    connect_error_ = os().connect_result(descriptor_);
    if (connect_error_ < 0) return try_next_address();
    next_address_.cancel();
    connected_ = true;
    shared_.needs_service = true;
}

void Socket::write(std::string_view bytes) {
    written_ += bytes;
    shared_.needs_service = true;
}

pollfd Socket::interest() const {
    const bool blocked = !connected_ || !(tls_ ? encrypted_ : written_).empty();
    return {descriptor_, static_cast<short>(blocked ? POLLIN | POLLOUT : POLLIN), 0};
}

void Socket::on_ready(const pollfd& event) {
    if (event.fd != descriptor_) return;
    if (!connected_) return finish_connecting();
    if ((event.revents & POLLOUT) != 0) shared_.needs_service = true;
    if ((event.revents & ~POLLOUT) != 0) receive();
}

bool Socket::receive() {
    if (!connected_) return false;
    auto& buffer = shared_.received;
    const std::ptrdiff_t size = os().receive(descriptor_, buffer.data(), buffer.size());
    if (would_block(size)) return false;
    if (size <= 0) {
        fail(size < 0 ? broken(size)
                      : Failure{Errc::unavailable, "the server closed the connection"});
        return true;
    }
    std::string_view bytes{buffer.data(), static_cast<std::size_t>(size)};
    std::string plain;
    if (tls_) {
        try {
            bytes = plain = tls_->decrypt(bytes);
        } catch (const Error& error) {
            fail({error.errc(), error.what()});
            return true;
        }
        shared_.needs_service = true;
    }
    if (!bytes.empty()) listener_->on_data(bytes);
    return true;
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
    const std::ptrdiff_t size = os().send(descriptor_, wire.data(), wire.size());
    sent_ = true;
    if (size >= 0) wire.erase(0, static_cast<std::size_t>(size));
    if (size >= 0 || would_block(size)) return;

    // Any error ends the connection, even a temporary one: after a gap in the requests, each reply
    // would be matched to the wrong request. First read what the server has sent, which may give
    // the reason.
    receive();
    fail(broken(size));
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
    if (descriptor_ >= 0) os().close_socket(std::exchange(descriptor_, -1));
}

}  // namespace redlock::detail
