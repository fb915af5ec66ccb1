-- Raises the counter to `token`, and returns its new value, if the owner holds the lock; else 0.
-- With `refill_ms`, the owner first gets the lock for so long if it is free.
local lock, counter = KEYS[1], KEYS[2]
local owner, rule, token = ARGV[1], ARGV[2], tonumber(ARGV[3])
local with_block, refill_ms = ARGV[4] == '1', ARGV[5]
--#include numbers
--#include tokens
--#include kind
--#include @kind@

local held = holds()
if not held then
  if not refill_ms then return 0 end
  if redis.call('EXISTS', lock) == 1 then
    if not occupancy then return 0 end
    local in_use, their_rule = occupancy()
    if not in_use or their_rule then return 0 end
    if in_use + weight > capacity and not seats_keep_limit then return 0 end
  end
  if seat_refused and seat_refused(true) then return 0 end
end
local _, last = raise(token, with_block)
if not held then take(refill_ms) end
return last
