-- The waiters of one name. The stream has their order. The hash has, for each, its deadline, its
-- entry in the stream, and whether it has been woken since it last asked.
local queue, waiters, channel_stem = KEYS[2], KEYS[3], ARGV[3]

-- Messages are only hints, so a user without the right to publish does without.
local function publish(channel, message)
  local sharded = redis.REDIS_VERSION_NUM and string.find(channel_stem, '}wake:$')
  redis.pcall(sharded and 'SPUBLISH' or 'PUBLISH', channel, message)
end

local function place_of(id)
  return string.match(redis.call('HGET', waiters, id) or '', '^(%d+) (%S+) (%d)$')
end

local function leave(id)
  local _, entry = place_of(id)
  if not entry then return false end
  redis.call('HDEL', waiters, id)
  redis.call('XDEL', queue, entry)
  return true
end

-- The first waiters that could hold together, as far as there is room. It drops the overdue ones
-- that it meets, all in one go. A second result says that someone stands behind them.
local function front(room)
  local limit, found, from = math.min(room, 32), {}, '-'
  while true do
    local entries = redis.call('XRANGE', queue, from, '+', 'COUNT', limit + 1)
    for _, entry in ipairs(entries) do
      local fields = entry[2]
      local deadline, place, woken = place_of(fields[2])
      if place ~= entry[1] or deadline * 1000 < now_us() then
        redis.call('XDEL', queue, entry[1])
        if place == entry[1] then redis.call('HDEL', waiters, fields[2]) end
      elseif #found == limit or (found[1] and found[1].mode ~= fields[4]) then
        return found, true
      else
        found[#found + 1] = {
          id = fields[2], mode = fields[4], capacity = tonumber(fields[6]), fair = fields[8] == '1',
          deadline = deadline, place = place, woken = woken == '1',
        }
      end
    end
    if #entries <= limit then return found, false end
    from = '(' .. entries[#entries][1]
  end
end

local function expires_in()
  return next_expiry and next_expiry() or redis.call('PTTL', lock)
end

local function expires_before_refresh()
  local left = expires_in()
  return left >= 0 and left <= 1500
end

-- Wakes those who can enter. When the holders have `changed`, it also wakes a head that must learn
-- of an expiry which would come before its next refresh.
local function wake(changed, caller)
  local head = front(1)[1]
  if not head then return redis.call('DEL', queue, waiters) end
  local room = 0
  if redis.call('EXISTS', lock) == 0 then
    room = head.capacity
  elseif vacancy and head.mode == mode then
    room = vacancy()
  end
  if room <= 0 and not (changed and expires_before_refresh()) then return end
  for _, waiter in ipairs(room > 1 and front(room) or {head}) do
    if not waiter.woken and waiter.id ~= caller then
      publish(channel_stem .. string.match(waiter.id, '^[^:]*'), waiter.id)
      redis.call('HSET', waiters, waiter.id, waiter.deadline .. ' ' .. waiter.place .. ' 1')
    end
  end
end
