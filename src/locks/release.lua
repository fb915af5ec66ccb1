-- The start of a release, and all of it when there is nobody to tell.
-- KEYS: lock, and unless its slot is migrating, queue and waiters.
-- ARGV: owner, rule, channel stem, 1 if a user had the hold, waiter.
-- Returns 1 if the owner held the lock, else 0.
local held = holds()
if held then drop(ARGV[4] == '1') end

local queued = KEYS[2] and redis.pcall('EXISTS', KEYS[2]) == 1
if not (queued or announcement) then return held and 1 or 0 end
