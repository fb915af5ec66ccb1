#pragma once

#include <unordered_map>

#include "lease/hold/hold.hpp"

namespace redlock::detail {

/// Writes the tokens of leases beside their locks, for inspection alone: no lock depends on them,
/// and nobody waits for a reply. The grant cannot do it, as a token is known only once the client
/// has counted the votes. A lease that ends within half a second costs nothing, unless it has a
/// note or is an election's term.
class TokenPublisher {
public:
    TokenPublisher(Session& session, const List<Hold>& holds) : session_{session}, holds_{holds} {}

    /// The lease is about to reach its user.
    void on_grant(const LeaseState& lease);
    /// Call it before the release is sent, so that the name has no key left after that.
    void withdraw(const LeaseState& lease);
    /// In place of that, for a lease that leaves its keys: watches must go on showing its holds.
    void leave_for_takeover(const LeaseState& lease);

private:
    struct Entry {
        std::shared_ptr<Hold> hold;
        std::uint64_t token;
        // What the hold had when the entry was last written.
        Time deadline{};
        const Life* life = nullptr;
    };
    using Entries = std::unordered_map<const Hold*, Entry>;

    void on_timer();
    void add(Hold& hold, std::uint64_t token);
    void write(Entry& entry);
    Entries::iterator remove(Entries::iterator position);
    void send(const Entry& entry, Duration lifetime);

    Session& session_;
    const List<Hold>& holds_;
    Timer timer_{Timer::calling<&TokenPublisher::on_timer>(session_.runtime(), this)};
    Entries entries_;
};

}  // namespace redlock::detail
