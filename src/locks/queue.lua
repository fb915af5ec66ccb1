-- The waiters of one name. The stream `queue` has their order. The hash `waiters` has, for each, its
-- deadline, its entry in the stream, and whether it has been woken since it last asked: 1, or 2
-- if that was for a finished job. Under "+<id>" it may also have its offer to be handed the lock.
local place_life = 2500
-- A live waiter asks again within so long, without being woken.
local next_refresh = 1500
-- For so long after a caller without a place was refused, it is expected to ask again.
local polling_memory = 1000

-- Returns how many heard it, or nothing for a user without the right to publish, and whether the
-- channel is sharded. On a Cluster it is, unless the server lacks the command, as in `Subscriber`.
local function publish(channel, message)
  if string.find(channel_stem, '}wake:$') then
    local heard = redis.pcall('SPUBLISH', channel, message)
    if tonumber(heard) or not string.find(heard.err, 'command called from') then return tonumber(heard), true end
  end
  return tonumber(redis.pcall('PUBLISH', channel, message))
end

-- Publishes, and returns how many subscribers of this very channel heard it, or nothing if that
-- cannot be told. PUBLISH also counts anyone who watches a pattern.
local function publish_and_count(channel, message)
  local heard, sharded = publish(channel, message)
  if sharded or not heard or heard == 0 then return heard end
  return redis.pcall('PUBSUB', 'NUMSUB', channel)[2]
end

local function channel_of(waiter) return channel_stem .. string.match(waiter.id, '^[^:]*') end

local function tell(waiter, message) publish(channel_of(waiter), message) end

-- Asks the pool that has the lock, if one has, to give it up. True if it could be asked but was
-- not listening. A client asks its own pools without Redis.
local function ask_pool(own_client)
  local client = string.match(peek('GET', lock) or '', '^redlock1 ([^:]*):.* pool$')
  return client and client ~= own_client and publish_and_count(channel_stem .. client, '?' .. lock) == 0
end

local function place_of(id)
  return string.match(redis.call('HGET', waiters, id) or '', '^(%d+) (%S+) (%d)$')
end

-- Waiters of one group may hold together.
local function group_of(a_mode) return string.match(a_mode, '^%a*') end

-- The live waiters that this script has read so far, first to last, and its page of the stream.
local known, page, used, page_size = {}, {}, 0, 0

-- The waiter at a position, from 1. It reads no further than that, and drops the overdue on its way.
local function waiter_at(position)
  while #known < position do
    if used == #page then
      if #page < page_size then return end
      local last = page[used] and page[used][1]
      page_size = math.min(2 * page_size + 2, 128)
      page = redis.call('XRANGE', queue, last or '-', '+', 'COUNT', page_size)
      used = page[1] and page[1][1] == last and 1 or 0
    else
      used = used + 1
      local entry, fields = page[used][1], page[used][2]
      local id = fields[2]
      local deadline, place, woken = place_of(id)
      if place == entry and deadline * 1000 >= now_us() then
        known[#known + 1] = {
          id = id, mode = fields[4], capacity = tonumber(fields[6]), fair = fields[8] == '1',
          group = group_of(fields[4]), weight = tonumber(string.match(fields[4], '%*(%d+)$') or 1),
          deadline = deadline, place = place, woken = woken ~= '0',
        }
      else
        redis.call('XDEL', queue, entry)
        if place == entry then redis.call('HDEL', waiters, id, '+' .. id) end
      end
    end
  end
  return known[position]
end

-- The waiters at the front who could enter now, while so many units are `in_use`. One who does not
-- fit holds back those behind it, unless they go by a larger capacity. None above `largest` is looked
-- for. If nobody holds back a newcomer of that capacity, it also returns the units then in use.
local function entrants(in_use, largest)
  local fitting, held_back = {}, 0
  for position = 1, 32 do
    if in_use >= largest then return fitting end
    local waiter = waiter_at(position)
    if not waiter then return fitting, in_use end
    if waiter.group ~= known[1].group then return fitting end
    if waiter.capacity > held_back and in_use + waiter.weight <= waiter.capacity then
      fitting[#fitting + 1], in_use = waiter, in_use + waiter.weight
    elseif waiter.capacity >= largest then
      return fitting
    else
      held_back = math.max(held_back, waiter.capacity)
    end
  end
  return fitting, held_back > 0 and in_use
end

-- When a waiter has `won`, newcomers may overtake the queue again.
local function leave(id, won)
  local entry
  for position, waiter in ipairs(known) do
    if waiter.id == id then entry = table.remove(known, position).place end
  end
  entry = entry or select(2, place_of(id))
  if not entry then return false end
  redis.call('HDEL', waiters, id, '+' .. id, won and 'overtaken' or id)
  redis.call('XDEL', queue, entry)
  return true
end

-- Takes or refreshes a place. It comes after all reading of the queue, and before `keep_queue`.
-- A caller that can never enter takes none.
local function stay(id, fair, offer)
  if capacity < weight then return end
  local _, place = place_of(id)
  place = place or redis.call('XADD', queue, '*', 'waiter', id, 'mode', mode,
    'capacity', whole(capacity), 'fair', fair and '1' or '0')
  local standing = whole(now_ms() + place_life) .. ' ' .. place .. ' 0'
  if offer then return redis.call('HSET', waiters, id, standing, '+' .. id, offer) end
  redis.call('HSET', waiters, id, standing)
end

local function keep_queue()
  redis.call('PEXPIRE', queue, place_life)
  redis.call('PEXPIRE', waiters, place_life)
end

local function expires_in()
  return next_expiry and next_expiry() or redis.call('PTTL', lock)
end

local function rouse(waiter, why)
  tell(waiter, waiter.id)
  redis.call('HSET', waiters, waiter.id, waiter.deadline .. ' ' .. waiter.place .. ' ' .. why)
end

-- The `occupancy` as the head would find it.
local function occupancy_for(head)
  if redis.call('EXISTS', lock) == 0 then return 0 end
  if occupancy and head.group == group_of(mode) then return occupancy() end
end

-- Wakes those who can enter, but for `caller`, and returns the first of them. When the holders have
-- `changed`, it also wakes a head that must learn of an expiry which comes before its next refresh.
local function wake(changed, caller)
  local head = waiter_at(1)
  if not head then
    redis.call('DEL', queue, waiters)
    return
  end
  local in_use = occupancy_for(head)
  local largest = math.max(head.capacity, changed and largest_capacity and largest_capacity() or 0)
  local due = in_use and entrants(in_use, largest) or {}
  if not due[1] then
    local left = changed and expires_in() or -1
    if left < 0 or left > next_refresh then return end
    due = {head}
  end
  for _, waiter in ipairs(due) do
    if not waiter.woken and waiter.id ~= caller then rouse(waiter, 1) end
  end
  return due[1].id
end
