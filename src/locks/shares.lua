--#include members
--#include weights

-- Readers, and a semaphore's permits. `rule` is empty for readers. Otherwise it is the number of
-- permits, and then any of " lone" from a quorum of one server, " resizable" and " weight=<n>".
--
-- On a quorum an owner has a seat, one numbered permit. The member "#<seat>" is live while the seat
-- is taken. So that finding a free seat takes no search, one that is known to be free stays, with a
-- negative score: the time at which it was last offered or left, less 2^53. The member "sweep" has -3 less
-- the next seat to look at for that list.
local permits, lone = string.match(rule, '^%d+'), string.find(rule, ' lone')
local heavy = string.match(rule, ' weight=(%d+)')
local resizable = string.find(rule, ' resizable')
joins, yields, succeeds_writer, seats_keep_limit = true, not permits, not permits, seat and not lone
capacity, weight = tonumber(permits or 1000000000), tonumber(heavy or 1)
-- Release 1.0 reads only the first tag in byte order, and takes one that it does not know for busy.
local tag = yields and 'readers' or resizable and 'resizable' or 'permits=' .. permits
mode = (resizable and 'permits' or tag) .. (heavy and '*' .. heavy or '')

local function is_seat(member) return string.find(member, '^#%d') end

local function seats_among_first(count)
  local seats = 0
  local live = redis.call('ZRANGEBYSCORE', lock, whole(now_ms()), '+inf', 'LIMIT', '0', whole(count))
  for _, member in ipairs(live) do seats = seats + (is_seat(member) and 1 or 0) end
  return seats
end

-- Among several servers, the seats keep the limit. A lone server may have holders with a seat beside
-- holders without, so when that can matter they are counted one by one. A caller without a seat
-- looks at only a few first: if it misses the seats, it counts too many holders, which is safe.
local function count_units()
  local live = count_live()
  if seat and not lone then return math.floor(live / 2) end
  if live + weight <= capacity or (not seat and seats_among_first(16) == 0) then return live end
  return live - seats_among_first(live)
end

local function had_resizable_holders() return peek('ZSCORE', lock, 'resizable') end

if permits then
  function largest_capacity() return (resizable or had_resizable_holders()) and math.huge or capacity end
end

-- Only a resizable owner has a count in its id.
local function has_fixed_holder()
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', lock, whole(now_ms()), '+inf')) do
    local details = string.match(member, '^redlock1 %S+ %S+ %S+ (.*)')
    if details and not (string.find(details, '^permits=') or string.find(details, '^weight=%d+ permits=')) then
      return true
    end
  end
end

function occupancy()
  local theirs = holders_tag()
  if theirs == tag then return count_units() end
  if yields or not (theirs == 'resizable' or string.find(theirs or '', '^permits=')) then return end
  if resizable or theirs == 'resizable' then return count_units() end
  if had_resizable_holders() and not has_fixed_holder() then
    -- The tag has outlived those who went by it.
    redis.call('ZREM', lock, theirs)
    return count_units()
  end
  if count_live() > 0 then return count_units(), theirs end
end

local function list_as_free(member, offered_at)
  redis.call('ZADD', lock, whole(offered_at - 2 ^ 53), member)
end

local function list_expired_seats()
  for _, member in ipairs(redis.call('ZRANGEBYSCORE', lock, '0', '(' .. whole(now_ms()))) do
    if is_seat(member) then list_as_free(member, 0) end
  end
end

if seat then
  function seat_refused() return is_live('#' .. seat) end

  -- A caller with a larger count may have listed seats beyond this one's. Its sweep lists them again.
  local function first_listed()
    for _, member in ipairs(redis.call('ZRANGEBYSCORE', lock, '-inf', '-1000000000', 'LIMIT', '0', '16')) do
      if tonumber(string.sub(member, 2)) < capacity then return member end
      redis.call('ZREM', lock, member)
    end
  end

  -- Callers who ask together are offered different seats.
  function other_seat()
    list_expired_seats()
    local swept = (-3 - (tonumber(redis.call('ZSCORE', lock, 'sweep')) or -3)) % capacity
    for _ = 1, math.min(capacity, 32) do
      local member = '#' .. whole(swept)
      if not redis.call('ZSCORE', lock, member) then list_as_free(member, 0) end
      swept = (swept + 1) % capacity
    end
    local free = first_listed()
    redis.call('ZADD', lock, whole(-3 - swept), 'sweep')
    if not free then return swept end
    list_as_free(free, now_us())
    return tonumber(string.sub(free, 2))
  end
end

-- A seat's deadline is its owner's. But a reclaim can find the seat with an earlier owner, from old
-- data. The seat then gets a deadline that is neither's, so that the first release does not free it.
function take(ms)
  local has_two = seat and not is_live(owner) and is_live('#' .. seat)
  local deadline = keep(owner, now_ms() + ms)
  if heavy then mark_weight(owner, whole(deadline)) end
  if seat then
    local seat_deadline = keep('#' .. seat, now_ms() + ms)
    if has_two then keep('#' .. seat, seat_deadline + 1) end
    list_expired_seats()
  end
  redis.call('ZADD', lock, '-1', tag)
  tidy()
end

-- In a large set, a seat that has had two owners is left to expire.
local function has_seat_alone()
  if redis.call('ZSCORE', lock, owner) == redis.call('ZSCORE', lock, '#' .. seat) then return true end
  local live = redis.call('ZRANGEBYSCORE', lock, whole(now_ms()), '+inf', 'LIMIT', '0', '256')
  for _, member in ipairs(live) do
    if member ~= owner and string.match(member, ' seat=(%d+)$') == seat then return false end
  end
  return #live < 256
end

function drop()
  local frees_seat = seat and has_seat_alone()
  redis.call('ZREM', lock, owner)
  if heavy then mark_weight(owner) end
  if frees_seat then
    -- It goes last, since a majority may have it taken, and to offer it again would be no help.
    list_as_free('#' .. seat, now_us())
    list_expired_seats()
  end
  tidy()
end
