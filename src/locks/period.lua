--#include members

-- One run a period. `rule` is "<period in ms> skip" or "<period in ms> retry". The owner's seat is
-- the period's number, and the member "done" lasts until a period that has had its run is over.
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
  if on_crash == 'skip' then keep('done', period_ends()) end
  redis.call('ZADD', lock, '-1', mode)
  tidy()
end

function drop(used)
  redis.call('ZREM', lock, owner, 'done')
  if used then keep('done', period_ends()) end
  tidy()
end
