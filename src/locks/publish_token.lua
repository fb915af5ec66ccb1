-- Keeps `member` among a lock's published tokens for `ms`, or without that removes it. While its slot
-- is migrating, it is given only the lock, and does nothing.
local lock, tokens = KEYS[1], KEYS[2]
local member, ms = ARGV[1], ARGV[2]
--#include numbers

if not tokens then return 0 end
local now = math.floor(now_us() / 1000)
if ms and redis.call('EXISTS', lock) == 1 then
  -- PERSIST comes first because a full server allows it, and would refuse ZADD.
  redis.call('PERSIST', tokens)
  redis.call('ZADD', tokens, whole(now + ms), member)
else
  redis.call('ZREM', tokens, member)
end
-- A migrating node refuses to look at a key just deleted.
pcall(function()
  redis.call('ZREMRANGEBYSCORE', tokens, '0', whole(now))
  local latest = redis.call('ZRANGE', tokens, '-1', '-1', 'WITHSCORES')[2]
  if latest then redis.call('PEXPIREAT', tokens, whole(tonumber(latest))) end
end)
return 1
