#pragma once

#include "lease/ticket.hpp"

namespace redlock::detail {

/// Acquires, renews and releases the leases of one client, of every kind and on every deployment.
/// It never blocks, and like all that is built on a `Runtime` it is used by one thread at a time.
/// A `Ticket` is the way in, and `holds` the way out. The engine gives its parts the news from
/// Redis.
class Engine : public EngineParts {
public:
    Engine(Deployment& deployment, Identity identity, const std::shared_ptr<LeaseCommons>& commons);
    Engine(const Engine&) = delete;
    Engine& operator=(const Engine&) = delete;

    /// Fails every ticket, and all to come.
    void close();
    /// After a failed allocation, which may have left any part halfway through a change. Every
    /// ticket fails, and every request and queue is dropped. Leases go on.
    void recover() noexcept;

private:
    void on_message(const std::string& channel, std::string_view message);
    void drop_requests() noexcept;
};

}  // namespace redlock::detail
