-- Readers, and a semaphore's permits. `rule` is the number of permits, or empty for readers.
-- On a quorum an owner has a seat, one numbered permit, which the member "#<seat>" marks as taken.
yields = rule == ''
mode = yields and 'readers' or 'permits=' .. rule
capacity = tonumber(rule) or 1000000000

function vacancy()
  local theirs = holders_mode()
  if theirs == mode then return capacity - math.floor(count_live() / (seat and 2 or 1)) end
  local differs = not yields and theirs and string.find(theirs, '^permits=') and count_live() > 0
  return 0, differs and theirs
end

function other_seat()
  if not seat then return end
  for step = 0, capacity - 1 do
    local candidate = (seat + step) % capacity
    if not is_live('#' .. candidate) then return step > 0 and candidate end
  end
end

function take(ms)
  keep(owner, now_ms() + ms)
  if seat then keep('#' .. seat, now_ms() + ms) end
  redis.call('ZADD', lock, '-1', mode)
  tidy()
end

function drop()
  redis.call('ZREM', lock, owner, '#' .. (seat or ''))
  tidy()
end
