#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "testing/collections.hpp"

namespace redlock::model {

/// A model of Redis's keys, with the commands that a script may call: those of the least ACL in
/// docs/deployments.md. It reads no clock and does no I/O, so the simulation uses it too. The
/// tests compare its replies with a real server's. Not thread-safe.
class Store {
public:
    Store() = default;
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;

    /// Since the Unix epoch. Keys whose time is over go.
    void set_time(std::chrono::microseconds now);
    Reply run(const Words& command);
    void clear();
    /// Takes on the keys of another store, as from a snapshot.
    void load(const Store& snapshot);

    /// Each key, and its milliseconds to live or -1.
    std::map<std::string, std::int64_t> lifetimes() const;
    /// The last command that the model lacks, or lacks a form of. A script could swallow the
    /// error reply.
    const std::string& unmodelled() const { return unmodelled_; }

    /// Returns how many subscribers got the message.
    std::function<std::size_t(std::string_view channel, std::string_view message)> on_publish;
    /// Returns how many subscribers the channel has.
    std::function<std::size_t(std::string_view channel)> count_subscribers;
    /// The reply to INFO, whatever the section. Without it, the command is refused as by an ACL.
    std::function<std::string()> info;

private:
    struct Entry {
        std::variant<std::string, Hash, SortedSet, Stream> value;
        std::uint64_t serial = 0;
        std::optional<std::int64_t> expires_at{};
    };
    using Keys = std::map<std::string, Entry, std::less<>>;
    using Key = Keys::iterator;

    Reply dispatch(std::string_view name, const Words& command);
    Reply on_key(std::string_view name, const Words& command);
    Reply set(const Words& command);
    Reply scan(const Words& command) const;
    /// Gives `use` the key's value, or an empty one. An empty collection is no key.
    template <class Collection, class Use>
    Reply with(std::string_view name, Use use);

    Key insert(std::string_view name);
    void erase(Key key);
    void set_expiry(Key key, std::optional<std::int64_t> at);
    std::int64_t deadline(std::string_view unit, std::int64_t amount) const;
    std::int64_t lifetime(const Entry& entry) const;
    std::int64_t now_ms() const { return now_us_ / 1000; }

    Keys keys_;
    // These two point into `keys_`. They spare expiry and SCAN a walk over all keys.
    std::set<std::pair<std::int64_t, std::string_view>> by_expiry_;
    std::map<std::uint64_t, Key> by_serial_;
    std::uint64_t last_serial_ = 0;
    std::int64_t now_us_ = 0;
    std::string unmodelled_;
};

}  // namespace redlock::model
