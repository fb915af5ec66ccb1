-- Removes every hold, or only those of the process `holder`. Returns 1 if there was one, else 0.
-- While its slot is migrating, it is given only the lock.
local lock, queue, waiters, tokens = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local owner, channel_stem, holder = '', ARGV[1], ARGV[2]
--#include numbers
--#include kind
--#include members
--#include weights
--#include queue

local function is_theirs(id)
  return string.lower(string.match(id, '^redlock1 %S+ %S+ (%S+) ') or '') == holder
end

-- Each of these returns the owners of a key of its type.
local owners_in = {}

function owners_in.string()
  local value = redis.call('GET', lock)
  local after_lease = tonumber(string.match(value, ' once=(%d+)$'))
  return after_lease and redis.call('PTTL', lock) < after_lease and {} or {value}
end

function owners_in.hash() return {redis.call('HGETALL', lock)[1]} end

function owners_in.zset() return redis.call('ZRANGEBYSCORE', lock, whole(now_ms()), '+inf') end

local key_type = redis.call('TYPE', lock).ok
local theirs, others = {}, false
if holder then
  local read = owners_in[key_type]
  for _, id in ipairs(read and read() or {}) do
    if is_theirs(id) then theirs[#theirs + 1] = id else others = others or string.find(id, '^redlock1 ') end
  end
  if not theirs[1] then return 0 end
end

-- A pool would go on granting the name until its next renewal.
ask_pool()
-- Redisson's waiters would sleep until the end of the lease, whoever holds the hash.
if key_type == 'hash' then
  publish('redisson_lock__channel:' .. (string.find(lock, '{', 1, true) and lock or '{' .. lock .. '}'), '0')
end
-- Either way the first write is a removal, so the script runs on a full server.
local removed = 1
if others then
  for _, id in ipairs(theirs) do
    redis.call('ZREM', lock, id, '#' .. (string.match(id, ' seat=(%d+)$') or ''))
    mark_weight(id)
  end
  tidy()
  -- This script knows no kind, so the head has to see for itself whether there is room.
  function next_expiry() return 0 end
else
  removed = redis.call('DEL', lock)
  if tokens then redis.pcall('DEL', tokens) end
end

-- A migrating node refuses to look at a key just deleted. Waiters then find out by themselves.
if queue and redis.pcall('EXISTS', queue) == 1 then pcall(wake, true) end
return removed
