#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <redlock/callback.hpp>
#include <redlock/detail/export.hpp>
#include <redlock/inspection.hpp>
#include <redlock/lease.hpp>
#include <redlock/timeout.hpp>

namespace redlock {

namespace detail {
class Candidacy;
struct TermState;
}  // namespace detail

/// One spell as the leader. Copyable, thread-safe, and safe to use after it has ended.
class REDLOCK_API Term {
public:
    // No move, so a term stays usable after one.
    Term(const Term&) = default;
    Term& operator=(const Term&) = default;

    /// The fencing token, which is above that of every earlier term.
    [[nodiscard]] std::uint64_t token() const noexcept { return lease().token(); }

    /// Sleeps, and returns whether the term still goes on. It returns false at once on a loss or a
    /// resignation. A wait of zero only asks, and `max()` waits for the end.
    bool wait_for(Timeout wait) const;  // NOLINT(modernize-use-nodiscard): `max()` gives false.

    /// A resignation is no loss: the lease is held until the leader's function returns.
    [[nodiscard]] LeaseView lease() const noexcept;

private:
    friend struct detail::Access;
    explicit Term(std::shared_ptr<detail::TermState> state) : state_{std::move(state)} {}

    std::shared_ptr<detail::TermState> state_;
};

/// One candidate for a name, which the leader holds as a mutex. Thread-safe; copies are the same
/// candidate.
class REDLOCK_API Election {
public:
    // No move, so an election stays usable after one.
    Election(const Election&) = default;
    Election& operator=(const Election&) = default;

    /// Blocks until `resign()`, and calls `lead` on this thread each time that it is elected. When
    /// `lead` returns, the name is released and the candidate stands again.
    ///
    /// It rides out any outage, and a server that refuses writes. Other errors, such as a refused
    /// login, are thrown, as is `cancelled` once the client is closed. What `lead` throws passes
    /// on, after the release.
    void run(const Callback<const Term&>& lead) const;

    /// Ends the term, if there is one, and makes `run` return, now and whenever it is called again.
    /// It does not block. Call it from any thread, but not from a signal handler.
    void resign() const noexcept;

    /// Asks Redis who leads; empty between terms. It throws as `Client::inspect` does. The answer
    /// may be out of date on arrival, so route requests by it, but never decide who may write.
    [[nodiscard]] std::optional<HolderInfo> leader() const;

private:
    friend struct detail::Access;
    explicit Election(std::shared_ptr<detail::Candidacy> candidacy)
        : candidacy_{std::move(candidacy)} {}

    std::shared_ptr<detail::Candidacy> candidacy_;
};

}  // namespace redlock
