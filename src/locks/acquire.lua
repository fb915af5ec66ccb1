-- Takes the lock if it is the caller's turn. Otherwise it gives `waiter`, unless that is empty, a
-- place in the queue. With an `offer`, the number of this request, a release may hand it the lock;
-- zero takes an earlier offer back. Lua makes each function anew on every call, so each file
-- is included only once the commoner cases are done.
local lock, queue, waiters, counter = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local owner, channel_stem, lease, order = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local waiter, offer, rule, with_block = ARGV[5] or '', ARGV[6] or '', ARGV[7] or '', ARGV[8] == '1'
-- The client's `Gate` may add what it expects of the server.
if ARGV[9] then
--#include vitals
  if not is_as_expected(ARGV[9]) then return {-2} end
end
--#include numbers
--#include tokens

local untouched = redis.call('EXISTS', lock, queue) == 0
--#include @kind@_acquire_free if it exists
--#include kind
--#include @kind@
--#include replies

local function grant(again)
  local first, last = raise(nil, with_block)
  if again then prolong(lease) else take(lease) end
  return first, last, again
end

if untouched and weight <= capacity and not (seat_refused and seat_refused()) then
  return granted(grant())
end
--#include queue

local taken = redis.call('EXISTS', lock) == 1
local queued = not untouched and (not taken or redis.call('EXISTS', queue) == 1)
if taken and holds() then return granted(grant(true)) end

local in_use, their_rule = not taken and 0, nil
if taken and occupancy then in_use, their_rule = occupancy() end
if their_rule then return conflict(their_rule) end

local news, done_for
if progress then
  -- What is known of one period says nothing of another.
  if seat_refused and seat_refused() then return busy(nil, other_seat()) end
  news, done_for = progress(waiter ~= '' and queued and select(3, place_of(waiter)) == '2')
end

local head = queued and waiter_at(1)

local function is_my_turn()
  if not head or order == 'follow' then return true end
  if order == 'any' and not yields and head.weight == 1 then return true end
  if head.group == group_of(mode) then
    local fitting, with_them = entrants(in_use, capacity)
    for _, each in ipairs(fitting) do
      if each.id == waiter then return true end
    end
    if with_them and with_them + weight <= capacity then return true end
  end
  -- Waiters that poll would leave the lock idle if each waited for the head. So they go first, but
  -- only in a head's first moments: then the lock is kept for it, for longer than its pause.
  if order == 'poll' and not yields and head.weight == 1 and not head.fair then
    local kept = tonumber(redis.call('HGET', waiters, 'kept') or 0)
    if now_ms() < kept then return false end
    if now_ms() < math.max(kept, tonumber(string.match(head.place, '^%d+'))) + 100 then return true end
    redis.call('HSET', waiters, 'kept', whole(now_ms() + 150))
  end
  -- Without some overtaking, std::scoped_lock would never get its second lock.
  return order == 'overtake' and not head.fair and not (taken and yields)
    and redis.call('HINCRBY', waiters, 'overtaken', 1) <= 8
end

if not news and in_use and in_use + weight <= capacity and is_my_turn() then
  if seat_refused and seat_refused() then return busy(nil, other_seat()) end
  local first, last = grant()
  if not queued then return granted(first, last) end
  if order == 'poll' and head and head.id == waiter then redis.call('HSET', waiters, 'kept', whole(now_ms())) end
  if waiter ~= '' then leave(waiter, true) end
  wake(true)
  return granted(first, last, false, known[1])
end

local unheard = taken and ask_pool(string.match(owner, '^%S* ([^:]*)'))
if queued then wake(false, waiter) end
-- A caller without a place gets in only while the lock stands free, which a hand-over never lets it.
if head and order == 'overtake' then
  redis.pcall('HSET', waiters, 'polled', whole(now_ms() + polling_memory))
end
if waiter ~= '' then
  if not queued then redis.call('DEL', waiters) end
  local terms = offer == '0' and '' or whole(now_ms()) .. ' ' .. offer .. ' ' .. lease .. ' @kind@ ' .. owner
  stay(waiter, order == 'fair', offer ~= '' and terms)
  keep_queue()
end

-- The head waits for the lock to expire, and the rest for the head to be found dead.
local changes_in = head and head.id ~= waiter and math.max(head.deadline - now_ms(), 0) or expires_in()
return busy(changes_in, nil, unheard, news, done_for)
