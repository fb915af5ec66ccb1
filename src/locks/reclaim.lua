-- Puts a hold back on a server that has forgotten it, for `ms`, with `token` as the counter's floor.
-- Returns what a renewal does. While its slot is migrating, it is given only the lock, and renews.
--
-- `stamp` is the server's clock, or its counter, when it last confirmed the hold. A counter above
-- that shows a later grant, which may have been of this name. With no stamp a majority vouches for
-- the hold, and the lock only has to be free here.
--
-- With `ending`, it releases the hold straight away. That leaves what the release would have left
-- on a server that missed it. With `gently`, it removes no other holder.
local lock, counter, reclaimed = KEYS[1], KEYS[2], KEYS[3]
local owner, rule, ms, depth = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local token, stamp = tonumber(ARGV[5]), tonumber(ARGV[6] or '')
local ending, gently = ARGV[7] ~= '' and ARGV[7], ARGV[8]
--#include numbers
--#include kind
--#include @kind@

local function has_room()
  if not occupancy then return false end
  local in_use, their_rule = occupancy()
  return in_use and not their_rule and (in_use + weight <= capacity or seats_keep_limit)
end

-- Another library takes no token, so its lock may be of any age.
local function is_ours()
  local first = peek('GET', lock) or (peek('HGETALL', lock) or {})[1]
  if first then return string.find(first, '^redlock1[ -]') end
  return (peek('ZRANGEBYSCORE', lock, '-1', '-1', 'LIMIT', '0', '1') or {})[1]
end

-- The hash `reclaimed` has the highest token that was put back for each name. Its fields "floor"
-- and "base" are what reclaims raised the counter to, and from what, since that shows no grant.
local function put_back()
  local count = redis.call('GET', counter)
  local raised = count and count == redis.call('HGET', reclaimed, 'floor')
  local base = raised and redis.call('HGET', reclaimed, 'base') or count or '0'
  local highest = tonumber(redis.call('HGET', reclaimed, '=' .. lock) or 0)
  local taken = redis.call('EXISTS', lock) == 1
  local stale = stamp and taken and not (joins and occupancy())
  if stamp then
    if (tonumber(base) or math.huge) > stamp then return false end
    if token < highest and (stale or not joins) then return false end
    -- These data are older than our hold, so whoever is in the way had let go before it.
    if stale and (gently or not count or not is_ours()) then return false end
  elseif taken and not has_room() or seat_refused and seat_refused(true) then
    return false
  end

  -- PERSIST comes first because a full server allows it.
  redis.call('PERSIST', reclaimed)
  if stale then redis.call('DEL', lock) end
  -- A share that has ended leaves no mark, and its seat may be another's by now.
  if not (ending and joins) then take(ms) end
  -- One more refuses a late copy of the reclaim of a hold that has ended.
  redis.call('HSET', reclaimed, '=' .. lock, whole(math.max(token + (ending and 1 or 0), highest)))
  if token > (tonumber(count or 0) or 0) then
    redis.call('SET', counter, whole(token))
    redis.call('HSET', reclaimed, 'floor', whole(token), 'base', base)
  end
  redis.call('PEXPIRE', reclaimed, '60000')
  return true
end

local held = holds()
if not (held or counter and put_back()) then return 0 end
if ending == 'used' and finish then
  finish()
elseif ending then
  if held or not joins then drop() end
elseif held or depth ~= '1' or finish then
  prolong(ms, depth)
end
return now_us() - 1
