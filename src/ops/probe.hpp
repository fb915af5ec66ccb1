#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ops/inquiry.hpp"

// Finds out whether a master would run the lock scripts, without taking a lock.

namespace redlock::detail {

/// Runs each command of the lock scripts on a key that it deletes again. Returns 1, or else 0 and
/// then the name and the error of each command that failed. A full server allows every write of a
/// script that has made one, so SET comes first. A replica's refusal is raised, as by a lock.
inline constexpr std::string_view probe_script = R"lua(
local key, failed = KEYS[1], {0}
local function try(name, ...)
  local reply = redis.pcall(name, ...)
  if type(reply) ~= 'table' or not reply.err then return true end
  failed[#failed + 1] = name
  failed[#failed + 1] = reply.err
end
try('time')
if not try('set', key, '1', 'XX', 'PX', '1000') and string.find(failed[#failed], 'READONLY') then
  return {err = failed[#failed]}
end
for _, name in ipairs({'exists', 'get', 'persist', 'pttl'}) do try(name, key) end
for _, name in ipairs({'hdel', 'hexists', 'hget', 'pexpire', 'pexpireat', 'xdel', 'zrem', 'zscore'}) do
  try(name, key, '1')
end
for _, name in ipairs({'xrange', 'zcount', 'zrange', 'zrangebyscore', 'zremrangebyscore'}) do
  try(name, key, '1', '1')
end
if try('del', key) then
  for _, name in ipairs({'hincrby', 'hset', 'zadd'}) do
    if try(name, key, '1', '1') then redis.call('del', key) end
  end
  if try('xadd', key, '*', '1', '1') then redis.call('del', key) end
end
return #failed == 1 and 1 or failed
)lua";

/// The scratch names and the questions for one master.
struct Probe {
    std::string key{};
    std::string channel{};
    /// `probe_script` first. Then a lock's own script twice, as it goes by digest the second time.
    /// Last is memory.lua, the only one whose answer is text.
    std::vector<Question> questions{};
};

/// With `Purpose::grant`, the first answer waits for `min_replicas`.
Probe make_probe(Core& core, std::size_t route, const Endpoint& master, Purpose purpose);

struct RefusedCommand {
    std::string name;
    std::string error;
};

/// The eviction policy, if this is the reply of memory.lua from a server that is nearly full.
inline std::string_view policy_if_nearly_full(const Reply& reply) {
    return reply.type == Reply::Type::text ? std::string_view{reply.text} : std::string_view{};
}

/// Reads the reply to `probe_script`.
std::vector<RefusedCommand> refused_commands(const Reply& reply);

/// Subscribes on a connection of its own, which it then closes, and blocks for the answer.
Outcome try_subscribing(Core& core, std::size_t route, const Endpoint& server, RequestPtr request);

/// Puts a question to each known sentinel at once, in the same way. The answers are in any order.
std::vector<Outcome> ask_sentinels(Core& core, const RequestPtr& request);

}  // namespace redlock::detail
