-- The rest of an acquire: whose turn it is, and a place in the queue for a caller who must wait.
local order, waiter = ARGV[6], ARGV[7]

local taken = redis.call('EXISTS', lock) == 1
local queued = redis.call('EXISTS', queue) == 1
if taken and holds() then return grant(true) end

local room, their_rule = capacity, nil
if taken and vacancy then room, their_rule = vacancy() elseif taken then room = 0 end
if their_rule then return {-1, their_rule} end

local ahead, more = {}, false
if queued then ahead, more = front(math.max(room, 1)) end
local head, in_front = ahead[1], false
for _, other in ipairs(ahead) do in_front = in_front or other.id == waiter end

local function is_my_turn()
  if in_front or not head or (order == 'any' and not yields) then return true end
  if head.mode == mode and not more and #ahead < room then return true end
  -- Without some overtaking, std::scoped_lock would never get its second lock.
  return order == 'overtake' and not head.fair and not (taken and yields)
    and redis.call('HINCRBY', waiters, 'overtaken', 1) <= 8
end

-- Asks a pool, if that is what `holder` is, to give the name up.
local function ask_back(holder, unless_client)
  local client = string.match(holder or '', '^redlock1 ([^:]*):.* pool$')
  if client and client ~= unless_client then publish(channel_stem .. client, '?' .. lock) end
end

if room > 0 and is_my_turn() then
  local seat = other_seat and other_seat()
  if seat then return {0, -1, seat} end
  local reply = grant()
  if queued then
    if waiter and leave(waiter) then redis.call('HDEL', waiters, 'overtaken') end
    -- Reading the queue is the dearest step, so it is not read again just to find nothing to do.
    if not more or vacancy or expires_before_refresh() then wake(true) end
    if head and (head.id ~= waiter or more) then ask_back(owner) end
  end
  return reply
end

-- A client settles that with its own pools itself.
ask_back(taken and peek('GET', lock), string.match(owner, '^%S* ([^:]*)'))

if waiter then
  local life = 2500
  if not queued then redis.call('DEL', waiters) end
  for i = 7, #ARGV do
    local _, place = place_of(ARGV[i])
    place = place or redis.call('XADD', queue, '*', 'waiter', ARGV[i], 'mode', mode,
      'capacity', whole(capacity), 'fair', order == 'fair' and '1' or '0')
    redis.call('HSET', waiters, ARGV[i], whole(now_us() / 1000 + life) .. ' ' .. place .. ' 0')
  end
  redis.call('PEXPIRE', queue, life)
  redis.call('PEXPIRE', waiters, life)
end
-- A head that this call refreshed for another waiter of its client may have missed its message.
local on_its_way = head and head.woken and head.capacity == 1 and not ARGV[8]
if queued and not on_its_way and (room > 0 or not (head or waiter)) then wake(false, waiter) end

-- The head waits for the lock to expire, and the rest for the head to be found dead.
if in_front or not head then return {0, expires_in(), -1} end
return {0, math.max(head.deadline - math.floor(now_us() / 1000), 0), -1}
