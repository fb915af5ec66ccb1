#pragma once

#include <string>

namespace redlock::test {

/// The paths of two PEM files.
struct KeyPair {
    std::string cert_file{};
    std::string key_file{};
};

struct Certificates {
    KeyPair authority{};  ///< Signs the next three.
    KeyPair server{};     ///< For localhost and 127.0.0.1.
    KeyPair named{};      ///< For redis.test alone.
    KeyPair client{};
    KeyPair stranger{};  ///< Signs itself, for localhost and 127.0.0.1.
};

/// Made by the `openssl` program on first use, and removed at exit.
const Certificates& certificates();

/// Whether the library was built with TLS.
bool tls_is_built();

}  // namespace redlock::test
