-- KEYS: lock, and unless its slot is migrating, queue and waiters.
-- ARGV: two that are unused, channel stem.
-- Returns 1 if the lock was there, else 0. DEL comes first, so it runs on a full server.
local removed = redis.call('DEL', lock)

-- A migrating node refuses to look at a key just deleted. Waiters then find out by themselves.
if queue and redis.pcall('EXISTS', queue) == 1 then pcall(wake, true) end
return removed
