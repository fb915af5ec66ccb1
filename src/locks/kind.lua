-- The contract of a kind of lock. Each operation's script includes this file and then one kind's,
-- once it has named `lock`, `owner` and `rule`.
--
-- A kind sets `mode`, whose first word is equal for callers that may hold together, and `capacity`,
-- how many units they may have in all. The caller takes `weight` units. A kind defines:
--   holds()            whether `owner` has the lock
--   take(ms)           gives it to `owner`; its first write must be one that a full server refuses
--   prolong(ms, depth) makes the hold last at least so long; it always writes, for WAIT's sake
--   drop()             ends the hold
-- The first write of `prolong` and `drop` must be one that a full server allows.
-- It may replace the defaults below.
local mode, capacity, weight = 'exclusive', 1, 1
local holds, take, prolong, drop
-- Whether it must wait behind other modes even where the queue sets no order.
local yields = false
-- A bound on the `capacity` of a waiter who may fit, for kinds whose callers can differ in it.
local largest_capacity
-- Whether a free seat is all the room that a hold needs to be refilled.
local seats_keep_limit = false
-- Whether holders of this kind can share the key.
local joins = false
-- Whether it may take over from a writer, as well as from its own kind.
local succeeds_writer = false
-- While the key exists: the units that are out, or nothing if this kind cannot join the holders.
-- Then the holders' rule, if it conflicts with the caller's.
local occupancy
-- Whether `owner` cannot have the seat in its id, and a seat that it should ask for instead.
local seat_refused, other_seat
-- The milliseconds until a hold expires, when that is not the key's own time.
local next_expiry
-- A job has these two. Its `depth` is 0 until the run has reached its caller. `finish()` records the
-- owner's run as finished. `progress(told)` is the runner; or "finished", or "done" after a crash, and
-- for how many milliseconds if it comes round again. A waiter may have been `told` that it finished.
local finish, progress
-- What to publish for another library, and where, once `drop` has run.
local announcement, announcement_channel

local function now_ms() return math.floor(now_us() / 1000) end

-- Reads the lock key. A key of another type is another kind's lock, and reads as nothing.
local function peek(...)
  local result = redis.pcall(...)
  if type(result) ~= 'table' or not result.err then return result end
  if string.find(result.err, 'WRONGTYPE', 1, true) then return false end
  return redis.call(...)
end
