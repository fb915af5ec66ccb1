-- Grants the lock to the head of the queue, if there is room, the head has made an offer and nobody
-- polls. The grant lasts no longer than the head's place would have, so a dead head costs no more.
-- True if nobody is left to wake.
local function hand_over()
  local head = waiter_at(1)
  if not head or head.mode ~= mode then return end
  local offer = redis.call('HGET', waiters, '+' .. head.id) or ''
  local request, lease, head_owner = string.match(offer, '^(%d+) (%d+) @kind@ (.+)$')
  local place_left = head.deadline - now_ms()
  if not request or place_left < 100 then return end
  if not head.fair and (tonumber(redis.call('HGET', waiters, 'polled')) or 0) > now_ms() then return end
  local in_use, their_rule = occupancy_for(head)
  if not in_use or their_rule or in_use + head.weight > head.capacity then return end
  -- A grant that was published cannot be taken back, even if this server counted no subscriber:
  -- its replicas pass messages on. So an empty word asks first whether the head still listens.
  if (publish_and_count(channel_of(head), '.') or 0) == 0 then return end

  owner = head_owner
  local token = raise()
  local granted = math.min(tonumber(lease), place_left)
  take(whole(granted))
  leave(head.id, true)
  tell(head, '=' .. request .. ' ' .. whole(token) .. ' ' .. head.id)
  return not occupancy and granted > next_refresh
end
