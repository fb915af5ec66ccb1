#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "sim/resp.hpp"

namespace redlock::sim {

/// A model of Redis's keys, with the commands that the lock scripts use in the forms they use.
/// store_test.cpp holds it against a real server.
class Store {
public:
    /// Since the Unix epoch. Keys whose time is over go.
    void set_time(std::chrono::microseconds now);
    Reply run(const Words& command);
    void clear() { keys_.clear(); }

    /// Each key, and its milliseconds to live or -1.
    std::map<std::string, std::int64_t> lifetimes() const;
    /// The last command that the model lacks. A script could swallow the error reply.
    const std::string& unmodelled() const { return unmodelled_; }

    std::function<void(std::string_view channel, std::string_view message)> on_publish;

private:
    using StreamId = std::pair<std::int64_t, std::int64_t>;
    enum class Type { string, hash, sorted_set, stream };

    struct Value {
        Type type = Type::string;
        std::int64_t expires_at = -1;
        std::string string{};
        std::map<std::string, std::string, std::less<>> fields{};
        std::map<std::string, std::int64_t, std::less<>> scores{};
        std::map<StreamId, Reply> entries{};
        StreamId last_id{};
    };

    Reply on_key(const Words& command);
    Reply on_string(const Words& command, Value& value, bool existed);
    Reply on_hash(const Words& command, Value& value);
    Reply on_sorted_set(const Words& command, Value& value);
    Reply on_stream(const Words& command, Value& value);
    Reply refuse(const Words& command);
    std::int64_t now_ms() const { return now_us_ / 1000; }
    std::int64_t lifetime(const Value& value) const;

    std::map<std::string, Value, std::less<>> keys_;
    std::int64_t now_us_ = 0;
    std::string unmodelled_;
};

}  // namespace redlock::sim
