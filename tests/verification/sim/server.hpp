#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "verification/sim/scripts.hpp"
#include "verification/sim/world.hpp"

namespace redlock::sim {

/// A connection as the server sees it.
class Session {
public:
    virtual ~Session() = default;
    virtual void send(std::string bytes) = 0;
    /// Sends a pub/sub message, which has faults of its own.
    virtual void publish(const std::string& message) = 0;
    /// The server's process has ended.
    virtual void orphan() = 0;

    std::string client;
    bool given_up = false;  ///< The client has closed its end.
    std::string channel;    ///< What it has subscribed to.
};

/// A Redis server on a clock of its own. It restarts empty, unless it has saved a snapshot.
class Server {
public:
    Server(World& world, std::string name, Clock clock, Duration uptime, bool denies_info);
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;

    const std::string& name() const { return name_; }
    Duration clock() const { return calendar_start + clock_.read(world_.now()); }
    bool up() const { return up_; }
    /// In true time.
    Duration started() const { return started_; }
    /// As of now.
    Store& store();

    void accept(std::shared_ptr<Session> session) { sessions_.push_back(std::move(session)); }
    /// `bytes` are whole commands.
    void serve(Session& session, std::string_view bytes);

    void flush_scripts() { scripts_.clear(); }
    void save() { snapshot_.load(store()); }
    void crash();
    void start();

private:
    Reply run(Session& session, const Words& command);
    Reply evaluate(const Session& session, const Words& command);
    void check_pace();
    std::string info() const;

    World& world_;
    std::string name_;
    Clock clock_;
    Duration started_;
    bool up_ = true;
    Duration window_ends_{};
    int calls_in_window_ = 0;
    Store store_;
    Store snapshot_;
    std::set<const LockScript*> scripts_;
    std::vector<std::shared_ptr<Session>> sessions_;
};

}  // namespace redlock::sim
