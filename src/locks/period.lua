--#include members

-- One run a period. `rule` is "<period in ms> skip" or "<period in ms> retry". The owner's seat is
-- the period's number. The member "done" lasts until a period that has had its run is over, and so
-- does "#done" if that run was finished.
local length, on_crash = string.match(rule, '^(%d+) (%a+)$')
mode = 'period=' .. length

local function period_ends() return (seat + 1) * length - 1 end

function occupancy()
  local theirs = holders_tag()
  if theirs == mode then return count_live() end
  return nil, theirs and string.find(theirs, '^period=') and count_live() > 0 and theirs
end

-- A run under way keeps its period, however long it takes.
function other_seat() return math.floor(now_ms() / length) end

function seat_refused(refilling) return not refilling and other_seat() ~= tonumber(seat) end

-- It is free only when the run and the period are both over.
next_expiry = nil

function take(ms)
  keep(owner, now_ms() + ms)
  redis.call('ZADD', lock, '-1', mode)
  tidy()
end

function prolong(ms, depth)
  redis.call('PERSIST', lock)
  if depth == '1' and on_crash == 'skip' then keep('done', period_ends()) end
  take(ms)
end

function drop()
  redis.call('ZREM', lock, owner, is_live('#done') and owner or 'done')
  tidy()
end

function finish()
  if redis.call('EXISTS', lock) == 1 and holders_tag() ~= mode then return end
  redis.call('ZREM', lock, owner)
  keep('done', period_ends())
  keep('#done', period_ends())
  redis.call('ZADD', lock, '-1', mode)
  tidy()
end

function progress()
  local left = period_ends() + 1 - now_ms()
  if is_live('#done') then return 'finished', left end
  for _, member in ipairs(peek('ZRANGEBYSCORE', lock, whole(now_ms()), '+inf', 'LIMIT', '0', '2') or {}) do
    if member ~= 'done' then return member end
  end
  if is_live('done') then return 'done', left end
end
