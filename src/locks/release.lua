-- KEYS: lock, and unless its slot is migrating, queue and waiters.
-- ARGV: owner, rule, channel stem, 1 if a user had the hold, waiter.
-- Returns 1 if the owner held the lock, else 0.
local held = holds()
if held then drop(ARGV[4] == '1') end
if announcement then publish(announcement_channel, announcement) end

-- A migrating node refuses to look at a key just deleted. Waiters then find out by themselves.
if queue and redis.pcall('EXISTS', queue) == 1 then
  pcall(function()
    local left = ARGV[5] and leave(ARGV[5])
    if held or left then wake(true) end
  end)
end
return held and 1 or 0
