-- What every lock script shares. The build adds one kind's file, then one operation's.
--
-- A kind sets `mode`, which is equal for claims that may hold together, and `capacity`, how many
-- may. It defines:
--   holds()            whether `owner` has the lock
--   take(ms)           gives it to `owner`; its first write must be one that a full server refuses
--   prolong(ms, depth) makes the hold last at least so long; it always writes, for WAIT's sake
--   drop(used)         ends the hold
-- The first write of `prolong` and `drop` must be one that a full server allows.
-- It may replace the defaults below.
local lock, owner, rule = KEYS[1], ARGV[1], ARGV[2]
local mode, capacity = 'exclusive', 1
local holds, take, prolong, drop
-- Whether it must wait behind other modes even where the queue sets no order.
local yields = false
-- While the key exists: how many more of this mode may enter, and the holders' rule if it differs.
local vacancy
-- The seat that `owner` should ask for, if not the one it has.
local other_seat
-- The milliseconds until a hold expires, when that is not the key's own time.
local next_expiry
-- What to publish for another library, and where, once `drop` has run.
local announcement, announcement_channel

local microseconds
local function now_us()
  if not microseconds then
    local time = redis.call('TIME')
    microseconds = time[1] * 1000000 + time[2]
  end
  return microseconds
end

-- Lua would write a large number with an exponent, and lose digits.
local function whole(number)
  return string.format('%d', number)
end

-- Reads the lock key. A key of another type is another kind's lock, and reads as nothing.
local function peek(...)
  local result = redis.pcall(...)
  if type(result) ~= 'table' or not result.err then return result end
  if string.find(result.err, 'WRONGTYPE', 1, true) then return false end
  return redis.call(...)
end
