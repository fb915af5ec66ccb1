-- For kinds that keep a sorted set from members to their deadlines, in the server's milliseconds.
-- One more member, with the score -1, is a tag that names their kind. The key expires with the latest.
local seat = string.match(owner, ' seat=(%d+)$')

local function is_live(member)
  return (tonumber(peek('ZSCORE', lock, member)) or 0) >= now_ms()
end

local function count_live() return peek('ZCOUNT', lock, whole(now_ms()), '+inf') or 0 end

-- Nil for another type of key, or a set that is no lock.
local function holders_tag()
  return (peek('ZRANGEBYSCORE', lock, '-1', '-1', 'LIMIT', '0', '1') or {})[1]
end

-- Never shortens a member's life. Redis 6.0 lacks ZADD's option GT, which would do that in one call.
-- Returns the deadline that stands.
local function keep(member, deadline)
  if redis.call('ZADD', lock, 'NX', whole(deadline), member) == 1 then return deadline end
  local before = tonumber(redis.call('ZSCORE', lock, member))
  if before < deadline then redis.call('ZADD', lock, whole(deadline), member) end
  return math.max(before, deadline)
end

-- Clears what has expired, and fits the key's life to the rest.
local function tidy()
  redis.call('ZREMRANGEBYSCORE', lock, '0', '(' .. whole(now_ms()))
  local latest = tonumber(redis.call('ZRANGE', lock, '-1', '-1', 'WITHSCORES')[2]) or -1
  if latest < 0 then return redis.call('DEL', lock) end
  redis.call('PEXPIREAT', lock, whole(latest + 1))
end

function holds() return is_live(owner) end

-- PERSIST comes first because a full server allows it, and would refuse ZADD.
function prolong(ms)
  redis.call('PERSIST', lock)
  take(ms)
end

function next_expiry()
  local first = peek('ZRANGEBYSCORE', lock, whole(now_ms()), '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
  return first and first[2] and holders_tag() and first[2] - now_ms()
end
