#include "support/port.hpp"

#include <sys/socket.h>

#include <stdexcept>

#include "support/socket.hpp"

namespace redlock::test {

// Binding without SO_REUSEADDR proves that a port is free. Setting it afterwards lets a server
// listen there, while the kernel still gives the port to nobody who asks for a free one.
// These sockets never listen. They cover all addresses since servers also use 127.0.0.x.
Port::Port() {
    for (int attempt = 0; attempt < 1000; ++attempt) {
        socket_ = tcp_socket();
        bus_socket_ = tcp_socket();
        if (!bind_everywhere(socket_, 0)) continue;
        number_ = local_port(socket_);
        if (bus_number() > 65'535 || !bind_everywhere(bus_socket_, bus_number())) continue;
        turn_on(socket_, SOL_SOCKET, SO_REUSEADDR);
        turn_on(bus_socket_, SOL_SOCKET, SO_REUSEADDR);
        return;
    }
    throw std::runtime_error{"no free port on 127.0.0.1"};
}

}  // namespace redlock::test
