#pragma once

#include <chrono>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <redlock/detail/export.hpp>
#include <redlock/election.hpp>
#include <redlock/inspection.hpp>
#include <redlock/mutex.hpp>
#include <redlock/once_per_period.hpp>
#include <redlock/options.hpp>
#include <redlock/pool.hpp>
#include <redlock/semaphore.hpp>
#include <redlock/shared_mutex.hpp>
#include <redlock/striped_mutex.hpp>
#include <redlock/watch.hpp>

// Default options are written with (), not {}: g++ 12 destroys the latter twice in a co_await.

namespace redlock {

/// A thread-safe, copyable handle to one Redis deployment; a process needs only one. Its
/// connections and threads last as long as any copy, lock object or lease of it.
///
/// Making a client or a lock object does no I/O, and throws `invalid_argument` for bad input.
/// A name is 1 to 1,024 bytes of anything but the text "~redlock~".
class REDLOCK_API Client {
public:
    /// `redis://[user:password@]host[:port][/db]`, `host:port`, `unix:///path`,
    /// `redis+sentinel://host:port,.../master` or `redis+cluster://host:port,...`.
    /// `rediss` in place of `redis` turns on TLS.
    explicit Client(std::string_view url, const ClientOptions& options = ClientOptions());

    /// RedLock: a lock is held when a majority of these independent servers grant it.
    [[nodiscard]] static Client quorum(const std::vector<std::string>& urls,
                                       const ClientOptions& options = ClientOptions());
    [[nodiscard]] static Client quorum(std::initializer_list<std::string> urls,
                                       const ClientOptions& options = ClientOptions()) {
        return quorum(std::vector<std::string>(urls), options);
    }

    // No move, so a client stays usable after one.
    Client(const Client&) = default;
    Client& operator=(const Client&) = default;

    [[nodiscard]] Mutex mutex(std::string_view name,
                              const LockOptions& options = LockOptions()) const;
    [[nodiscard]] RecursiveMutex recursive_mutex(std::string_view name,
                                                 const LockOptions& options = LockOptions()) const;
    [[nodiscard]] SharedMutex shared_mutex(std::string_view name,
                                           const LockOptions& options = LockOptions()) const;
    /// Up to 1,000 names; duplicates are dropped.
    [[nodiscard]] MultiMutex multi_mutex(const std::vector<std::string>& names,
                                         const LockOptions& options = LockOptions()) const;
    [[nodiscard]] MultiMutex multi_mutex(std::initializer_list<std::string> names,
                                         const LockOptions& options = LockOptions()) const {
        return multi_mutex(std::vector<std::string>(names), options);
    }
    /// From 1 to 1,000,000 permits, or from 0 with `LockOptions::resizable`.
    [[nodiscard]] Semaphore semaphore(std::string_view name, std::size_t permits,
                                      const LockOptions& options = LockOptions()) const;
    /// Up to 1,000,000 stripes.
    [[nodiscard]] StripedMutex striped_mutex(std::string_view name, std::size_t stripes,
                                             const LockOptions& options = LockOptions()) const;
    /// A period is from 10 ms to 366 days.
    [[nodiscard]] OncePerPeriod once_per_period(std::string_view name,
                                                std::chrono::milliseconds period,
                                                OnCrash on_crash = OnCrash::skip,
                                                const LockOptions& options = LockOptions()) const;
    /// The run is remembered for `memory`, from 10 ms to 366 days.
    [[nodiscard]] OnceFor once_for(std::string_view name, std::chrono::milliseconds memory,
                                   OnCrash on_crash = OnCrash::skip,
                                   const LockOptions& options = LockOptions()) const;
    [[nodiscard]] LockPool pool(const PoolOptions& options = PoolOptions()) const;
    /// Followers can read the leader's `LockOptions::note`.
    [[nodiscard]] Election election(std::string_view name,
                                    const LockOptions& options = LockOptions()) const;

    /// Connects, and throws the reason if too few servers answer or any is set up wrongly.
    void ping() const;

    /// Ends every wait with `Errc::cancelled` and refuses new ones, for all copies of this client.
    /// Held leases are renewed until they are released.
    void close() const noexcept;

    /// Who holds a name and who waits for it.
    [[nodiscard]] LockInfo inspect(std::string_view name) const;
    /// Calls `callback` with who holds a name: as soon as that is known, and then within a second
    /// of each change, until the result is destroyed. It does not block. It polls, so it may miss
    /// a brief hold, and among many holders a change that keeps their count shows later. It leaves
    /// out `unconfirmed` holders. See also `LockInfo::out_of_touch`.
    [[nodiscard]] Watch watch(std::string_view name, WatchCallback callback) const;
    /// The locks whose names match a Redis glob pattern, in byte order. It walks the keys with
    /// SCAN, so its time grows with the database.
    [[nodiscard]] std::vector<LockInfo> list(std::string_view pattern = "*") const;
    /// The cycles of waiting among processes. It scans as `list` does, and if it finds one, looks
    /// again 3 s later to see that nothing has moved. It knows processes, not threads, and only
    /// waiters that have a place in a queue.
    [[nodiscard]] std::vector<Deadlock> deadlocks() const;
    /// Removes every hold of a name and wakes the next waiter; false if there was none. The old
    /// holder learns of it within 2 s, and works on until then. Any short string
    /// at the key counts as a lock; data that cannot be one throws `conflict`.
    bool force_release(std::string_view name) const;
    /// The same for the holds of one process alone, named by its `HolderInfo::label`. It does
    /// nothing, and returns false, if that process has none by now.
    bool force_release_holder(std::string_view name, std::string_view holder) const;
    /// Checks whether the servers are fit to keep locks. Problems are findings, not exceptions.
    [[nodiscard]] std::vector<Finding> diagnose() const;

private:
    explicit Client(std::shared_ptr<detail::Core> core) : core_{std::move(core)} {}

    std::shared_ptr<detail::Core> core_;
};

}  // namespace redlock
