-- Grants the lock to the head of the queue, if there is room, the head has made an offer and nobody
-- polls. The grant is for the head's whole lease, which a head that has died would use up. So it goes
-- only to one that has just asked; any other is woken. True if nobody is left to wake.
local recent_offer = 250

local function hand_over()
  local head = waiter_at(1)
  if not head or head.mode ~= mode then return end
  local offer = redis.call('HGET', waiters, '+' .. head.id) or ''
  local made, request, lease, head_owner = string.match(offer, '^(%d+) (%d+) (%d+) @kind@ (.+)$')
  if not made or math.abs(now_ms() - made) > recent_offer then return end
  if not head.fair and (tonumber(redis.call('HGET', waiters, 'polled')) or 0) > now_ms() then return end
  local in_use, their_rule = occupancy_for(head)
  if not in_use or their_rule or in_use + head.weight > head.capacity then return end
  -- A grant that was published cannot be taken back, even if this server counted no subscriber:
  -- its replicas pass messages on. So an empty word asks first whether the head still listens.
  if (publish_and_count(channel_of(head), '.') or 0) == 0 then return end

  owner = head_owner
  local token = raise()
  take(lease)
  leave(head.id, true)
  tell(head, '=' .. request .. ' ' .. whole(token) .. ' ' .. head.id)
  return not occupancy and tonumber(lease) > next_refresh
end
