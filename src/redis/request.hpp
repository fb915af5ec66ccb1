#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/failure.hpp"
#include "io/time.hpp"
#include "redis/reply.hpp"

namespace redlock::detail {

/// Lua that the build has embedded.
struct Script {
    std::string_view source;
    std::string_view sha1;
};

/// What a command is for. With `min_replicas`, grants and renewals wait for the replicas, each on
/// a connection of their own.
enum class Purpose { other, grant, renewal };

/// What a lock script does to a hold. It decides when the script may be sent, and when its reply
/// counts: see `Gate`. A `view` only reads, but must not come from a master that was replaced.
enum class Concern : unsigned char {
    none,
    view,
    new_hold,
    new_token,
    place,
    renewal,
    reclaim,
    release
};

/// How a script is sent.
enum class ScriptAs : unsigned char {
    needed,  ///< By its digest, and as source whenever the server lacks it.
    once,    ///< As source the first time on a connection, and from then on as `digest`.
    digest,  ///< If the server lacks it, the call fails with `Cause::no_script`.
    source,
};

/// A command or a script call. Every argument is sent with its length, so it is only ever data.
class Request {
public:
    using Words = std::initializer_list<std::string_view>;

    explicit Request(Words command);
    Request(const Script& script, Words keys, Words arguments);

    void add(std::string_view argument);

    const Script* script() const { return script_; }
    /// The command's first word as it was given; EVAL for a script.
    std::string_view name() const;
    std::string_view first_key() const;
    /// The same script call with only its first key, or with all but its last.
    Request with_first_key() const { return with_keys(1); }
    Request without_last_key() const { return with_keys(key_count_ - 1); }
    /// The same call with `value` as its last argument, at this position from 1. Those that it
    /// lacks before that one are empty, and an empty value is left out.
    Request with_argument(std::size_t position, std::string_view value) const;
    /// Appends the command to `wire`; a script by its digest if the server has it.
    void encode(std::string& wire, bool script_cached) const;

    /// The Cluster slot of its keys.
    std::uint16_t slot = 0;
    Purpose purpose = Purpose::other;
    /// The script can do its main job with the first key alone. Such a call works while the slot is
    /// migrating.
    bool first_key_suffices = false;
    /// Given its last key, the script may grant the lock to another.
    bool last_key_grants = false;
    /// It goes ahead of all that wait to be sent.
    bool urgent = false;
    Concern concern = Concern::none;
    /// For a new hold, how long it is to last.
    Duration lease{};

private:
    Request with_keys(std::size_t count) const;
    /// Where the word after the first `count` starts.
    std::size_t offset_after(std::size_t count) const;

    const Script* script_ = nullptr;
    std::string words_;  // Keys and arguments, encoded.
    std::size_t word_count_ = 0;
    std::size_t key_count_ = 0;
};

using RequestPtr = std::shared_ptr<const Request>;

inline RequestPtr command(Request::Words words) { return std::make_shared<Request>(words); }

struct Life;

struct Outcome {
    Reply reply{};
    /// Set when there is no reply, or the reply is an error.
    std::optional<Failure> failure{};
    /// The server has been running since at least then; `Time::min()` if it would not say.
    Time server_started = Time::min();
    /// For a lock script, the life of the master that answered.
    std::shared_ptr<const Life> life{};
};

/// Called once for each request, and never from within the call that sent it.
using Handler = std::function<void(Outcome)>;

}  // namespace redlock::detail
