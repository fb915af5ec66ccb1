#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <list>
#include <string>

#include "testing/database.hpp"

namespace redlock::model {

/// Owns a file descriptor.
class Descriptor {
public:
    /// Takes a system call's result, and makes it non-blocking and close-on-exec. Throws
    /// `std::system_error` if the call failed.
    Descriptor(int result, const char* call);
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    int get() const { return number_; }

private:
    int number_;
};

/// Listens on a Unix socket, and carries the bytes between its connections and a database.
/// Destroying it closes them all. Only `interrupt` is thread-safe.
class Listener {
public:
    Listener(const std::string& path, Database& database);
    ~Listener();

    /// Serves until another thread calls `interrupt`, or has called it.
    void serve();
    void interrupt() const;
    /// Serves until `done()`, or for `limit`.
    void serve_until(const std::function<bool()>& done, std::chrono::milliseconds limit);

    /// Ends each `Client`'s connection for commands, after answering what it has sent so far.
    void hang_up_on_clients();
    /// Whether each peer that was hung up on has closed its end too. It then has read all replies.
    bool hang_ups_seen() const;

private:
    struct Connection {
        explicit Connection(int accepted) : socket{accepted, "accept"} {}

        Descriptor socket;
        Session session;
        bool hung_up = false;  ///< The server has sent its last byte, and runs no more commands.
    };

    struct Pipe {
        explicit Pipe(std::array<int, 2> ends) : reader{ends[0], "pipe"}, writer{ends[1], "pipe"} {}

        Descriptor reader;
        Descriptor writer;
    };

    bool turn(int timeout_ms);
    void accept_connections();
    bool exchange(Connection& connection);

    Database& database_;
    Descriptor socket_;
    Pipe interruption_;
    std::list<Connection> connections_;
};

}  // namespace redlock::model
