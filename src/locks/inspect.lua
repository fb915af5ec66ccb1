-- It writes nothing. While its slot is migrating, it is given only the lock.
-- Returns {server time in ms, shape, holds, waiters}. A waiter is {id, id of its stream entry}.
-- A hold is {owner, ms left or -1, depth, published token or "", 1 for an election's term or 0}.
-- A job that is done has the owner "done", with the depth 2 if its run was finished.
-- The shape is "none", "string", "once", "hash", a sorted set's tag, or "data" for what is no lock.
local lock, queue, waiters, tokens = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local channel_stem = ARGV[1]
--#include numbers
--#include kind
--#include queue

local most, longest = 1000, 1024
local now = now_ms()
local left = redis.call('PTTL', lock)
local readers = {none = function() return 'none', {} end}

-- Spares the server the reading of bulky data. A user denied these commands does without.
local function exceeds(size_command, limit)
  return (tonumber(redis.pcall(size_command, lock)) or 0) > limit
end

function readers.string()
  if exceeds('STRLEN', longest) then return end
  local value = redis.call('GET', lock)
  if #value > longest then return end
  local runner, after_lease = string.match(value, '^(redlock1 .*) once=(%d+)$')
  if not runner and value ~= 'redlock1-done' then return 'string', {{value, left, 1}} end
  if runner and left - after_lease >= 0 then return 'once', {{runner, left - after_lease, 1}} end
  return 'once', {{'done', left, runner and 1 or 2}}
end

-- Ours, or Redisson's, whose fields are "<uuid>:<thread>" and perhaps "mode".
function readers.hash()
  if exceeds('HLEN', most) then return end
  local fields, found = redis.call('HGETALL', lock), {}
  for i = 1, math.min(#fields, 2 * most), 2 do
    local field, depth = fields[i], string.match(fields[i + 1], '^%d%d?%d?%d?%d?%d?%d?%d?%d?$')
    local is_owner = #field <= longest and (string.find(field, '^redlock1 ')
      or string.find(field, '^%x+%-%x+%-%x+%-%x+%-%x+:%d+'))
    if is_owner and depth then
      found[#found + 1] = {field, left, tonumber(depth)}
    elseif field ~= 'mode' then
      return
    end
  end
  if found[1] then return 'hash', found end
end

function readers.zset()
  local tag = redis.call('ZRANGEBYSCORE', lock, '-1', '-1', 'LIMIT', '0', '1')[1] or ''
  if tag ~= 'readers' and tag ~= 'resizable' and not string.find(tag, '^permits=%d+$')
    and not string.find(tag, '^period=%d+$') then return end
  -- Members that start with "#" are seats, or make up a weight. Those of one weight are neighbours.
  local rank, found = redis.call('ZCOUNT', lock, '-inf', '(' .. whole(now)), {}
  repeat
    local page, at = redis.call('ZRANGE', lock, whole(rank), whole(rank + 63), 'WITHSCORES'), 1
    while page[at] and #found < most do
      if string.sub(page[at], 1, 1) ~= '#' then
        local finished = page[at] == 'done' and redis.call('ZSCORE', lock, '#done')
        found[#found + 1] = {string.sub(page[at], 1, longest), page[at + 1] - now, finished and 2 or 1}
      end
      local step = math.max((string.match(page[at], '^#%+%S+ (%d+) ') or 2) - 1, 1)
      rank, at = rank + step, at + 2 * step
    end
  until #found == most or #page < 128
  return found[1] and tag or 'none', found
end

local read = readers[redis.call('TYPE', lock).ok]
local shape, found
if read then shape, found = read() end

-- A hold that is passed on has a higher token for each of its users.
local published = {}
for _, member in ipairs(tokens and found and found[1]
    and redis.call('ZRANGEBYSCORE', tokens, whole(now), '+inf', 'LIMIT', '0', most) or {}) do
  local id, token, use = string.match(member, '^(%S+) (%d+) ?(%a*)')
  if id and tonumber(token) > tonumber(published[id] and published[id][1] or 0) then published[id] = {token, use} end
end
for _, hold in ipairs(found or {}) do
  local own = published[string.match(hold[1], '^redlock1 (%S+)') or ''] or {''}
  hold[4], hold[5] = own[1], own[2] == 'term' and 1 or 0
end

local waiting = {}
for _, entry in ipairs(queue and redis.call('XRANGE', queue, '-', '+', 'COUNT', most) or {}) do
  local id = entry[2][2]
  local deadline, place = place_of(id)
  if place == entry[1] and tonumber(deadline) >= now then waiting[#waiting + 1] = {id, place} end
end
return {now, shape or 'data', found or {{'', left, 1}}, waiting}
