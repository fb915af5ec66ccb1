-- Ends the owner's hold, takes `waiter` out of the queue, and wakes whoever is next. Given the
-- `counter`, it may hand the lock over instead. While its slot is migrating, it is given only the
-- lock. Returns 1 if the owner held the lock, else 0.
--
-- `use` is empty if the hold was used, and 1 if not. With 2 a job is finished even without a hold.
local lock, queue, waiters, counter = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local owner, channel_stem = ARGV[1], ARGV[2]
local rule, use, waiter = ARGV[3] or '', ARGV[4] or '', ARGV[5]

local queued = queue and redis.pcall('EXISTS', queue) == 1
--#include @kind@_release_free if it exists
--#include numbers
--#include kind
--#include @kind@

local held = holds()
local finished = finish and (held and use == '' or use == '2')
if finished then finish() elseif held then drop() end
if not (queued or announcement) then return held and 1 or 0 end
--#include queue
--#include tokens
--#include hand_over

if announcement then publish(announcement_channel, announcement) end
-- A migrating node refuses to look at a key just deleted. Waiters then find out by themselves.
if queued then
  pcall(function()
    local left = waiter and leave(waiter)
    -- They are all told, since the job may be forgotten before the last would look.
    while finished and waiter_at(#known + 1) do rouse(known[#known], 2) end
    if finished or not (held or left) then return end
    if not (counter and hand_over()) then wake(true) end
  end)
end
return held and 1 or 0
