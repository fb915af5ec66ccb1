#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include <redlock/event.hpp>

// Fields are only ever appended to these structs, so initialisers keep compiling.

namespace redlock {

/// How to wait for a busy lock.
enum class Wait {
    queue,    ///< Take a place in a queue on Redis, and be woken by the release.
    backoff,  ///< Ask again after jittered pauses that double up to `max_retry_delay`.
    retry,    ///< Ask again every `retry_delay`.
};

[[nodiscard]] REDLOCK_API std::string to_string(Wait wait);

struct LockOptions {
    /// How long the lock outlives a holder that crashed. From 10 ms to 30 days.
    std::chrono::milliseconds lease{30'000};
    /// Renew every third of the lease. Turn it off for a lock that must end on time.
    bool auto_renew = true;
    /// Stop renewing after this many renewals, so that a stuck holder loses the lock.
    std::uint64_t max_renewals = UINT64_MAX;
    Wait wait = Wait::queue;
    /// Serve in strict order of arrival, across threads and processes, at some cost in speed.
    /// Needs `Wait::queue`, and is refused on a quorum.
    bool fair = false;
    /// The pause of `Wait::retry`, and the first one of `Wait::backoff`.
    std::chrono::milliseconds retry_delay{10};
    /// The longest pause of `Wait::backoff`.
    std::chrono::milliseconds max_retry_delay{500};
    /// A label for events and metrics, such as "stock". Use few distinct values.
    std::string group{};
    /// For a `RecursiveMutex` shared with Redisson: announce releases to it, and wake on its own.
    /// Other kinds refuse it.
    bool redisson = false;
    /// Turn it off, and `unlock()` and `~Lease()` send the release and return, which saves a round
    /// trip. Another client that is told to go ahead may then find the lock still taken for a
    /// moment. `Lease::release()` always waits.
    bool wait_for_release = true;
    /// For a `Semaphore`: enter while there is room under this caller's own count, whatever count
    /// others use. The count may then be 0, which pauses this caller.
    bool resizable = false;
    /// Up to 256 bytes that others can read while the lock is held, such as a leader's address.
    /// They find it in `HolderInfo::note`.
    std::string note{};
};

struct PoolOptions {
    /// The most names to keep. One more gives up the least recently used.
    std::size_t capacity = 10'000;
    /// Give up a name that nobody here has locked for this long.
    std::chrono::milliseconds idle_timeout{10'000};
    /// Give up even a busy name after this long, so that other libraries get a turn.
    std::chrono::milliseconds max_hold{30'000};
    /// For all the pool's locks. Needs `auto_renew`, without `max_renewals` or `fair`.
    LockOptions lock{};
};

struct Credentials {
    std::string user{};  ///< Empty for Redis's default user.
    std::string password{};
};

/// Used by `rediss` URLs. All files are PEM.
struct TlsOptions {
    /// Trust these authorities, in place of the system's.
    std::string ca_file{};
    /// A client certificate with its chain, for servers that ask for one.
    std::string cert_file{};
    /// That certificate's key, unless `cert_file` has it too.
    std::string key_file{};
    /// The name to send (SNI) and to expect in the certificate, in place of the host's.
    std::string server_name{};
    /// Check the server's chain and name. Without that, anyone on the path can pose as it.
    bool verify = true;
};

/// What a URL says takes the place of the same setting here. Of the logins, the first that is set
/// counts: `credentials_for`, `credentials_provider`, the URL's, `credentials`.
struct ClientOptions {
    /// Starts every key and channel. Clients exclude each other only under the same prefix.
    std::string key_prefix = "lock:";
    /// On a quorum, ignore grants of a server that has been up for less than this. No lease of
    /// any client may be longer. Zero turns it off, for servers that sync every write to disk.
    std::chrono::milliseconds restart_guard{30'000};
    /// Count a grant or renewal only once this many replicas have it.
    int min_replicas = 0;
    /// The time to find a server, and again the time to connect and log in.
    std::chrono::milliseconds connect_timeout{2'000};
    /// How long a server may owe a reply before its connection is replaced. Keep it below a
    /// third of the lease, so that a renewal can be retried in time.
    std::chrono::milliseconds command_timeout{1'000};
    /// How long `lock()` and `acquire()` ride out an outage before they throw `unavailable`.
    std::chrono::milliseconds outage_timeout{10'000};
    Credentials credentials{};
    /// For passwords that rotate: asked before each new connection, on a helper thread.
    std::function<Credentials()> credentials_provider{};
    /// The login for the sentinels themselves.
    Credentials sentinel_credentials{};
    TlsOptions tls{};
    Observer observer{};
    /// Like `credentials_provider`, for servers whose logins differ. It is given the server's
    /// `host:port`, or a socket's path. Neither of the two is asked for a sentinel.
    std::function<Credentials(const std::string& server)> credentials_for{};
    /// Send nothing but the login and scripts, for a proxy such as twemproxy that hangs up at other
    /// commands. Waiters then poll, and `list` and `min_replicas` cannot be used.
    bool scripts_only = false;
    /// After a restart or a failover, a server grants nothing new for so long, while holders take
    /// their locks back. From 1 s to 30 days; give all clients the same. Zero turns it off.
    std::chrono::milliseconds grace{5'000};
    /// Take locks even from a server that is nearly full and evicts keys, which may be held locks.
    bool allow_eviction = false;
    /// Names the service, such as "checkout": with each of its holders and waiters, and in Redis's
    /// `CLIENT LIST`. Up to 64 ASCII letters, digits and punctuation marks.
    std::string label{};
};

}  // namespace redlock
