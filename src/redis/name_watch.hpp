#pragma once

#include <memory>
#include <string>

#include "io/runtime.hpp"

namespace redlock::detail {

/// When to leave an address that a host name no longer gives. It does no I/O.
///
/// After a managed failover the name points to a new server, while the old one may go on taking
/// writes. But a name may also rotate through many addresses of one server. So an address is left
/// once the name has settled elsewhere, or in any case once the name has not given it for long.
class AddressRule {
public:
    static constexpr Duration usual_interval = 2s;
    static constexpr Duration doubtful_interval = 500ms;
    /// So many equal answers in a row show that the name has settled.
    static constexpr int settled_answers = 3;
    static constexpr Duration longest_absence = 20s;

    /// `server` is its `run_id`, or empty if it would not say.
    void on_connected(Address address, std::string server, Time now);
    bool should_leave(Addresses answer, Time now);
    /// Until the next lookup.
    Duration interval() const { return equal_answers_ == 0 ? usual_interval : doubtful_interval; }

private:
    Address address_;
    std::string server_;
    Addresses last_answer_;
    int equal_answers_ = 0;
    Time absent_since_ = never;
    Time left_at_ = Time::min();
    /// Until this time the name is known to rotate, so equal answers only show a cache.
    Time rotates_until_ = Time::min();
};

/// Looks the name of a connected server up again and again, and applies the `AddressRule`.
class NameWatch {
public:
    NameWatch(Runtime& runtime, Task on_moved);

    void start(const Endpoint& endpoint, Address address, std::string server);
    void stop();

private:
    void look_up();

    Runtime& runtime_;
    const Task on_moved_;
    Timer timer_;
    AddressRule rule_;
    /// Null while stopped. A lookup refers to it weakly, and is ignored once it is gone.
    std::shared_ptr<Endpoint> endpoint_;
};

}  // namespace redlock::detail
