-- KEYS: lock, counter. ARGV: owner, rule, token, 1 for a block of tokens, ms to refill for.
-- Returns the counter's new value if the owner holds the lock, else 0.
local held, refill = holds(), ARGV[5]
if not held then
  if not refill then return 0 end
  local free = redis.call('EXISTS', lock) == 0 or (vacancy and vacancy() > 0)
  if not free or (other_seat and other_seat(true)) then return 0 end
end
local _, last = raise(KEYS[2], tonumber(ARGV[3]), ARGV[4] == '1')
if not held then take(refill) end
return last
