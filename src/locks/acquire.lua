-- The start of an acquire, and all of it when nobody holds or waits. It stands before queue.lua
-- because Lua makes each function anew on every call.
-- KEYS: lock, queue, waiters, counter.
-- ARGV: owner, rule, channel stem, lease in ms, 1 for a block of tokens, order, waiters...
-- The reply is described at `read_vote`.
local function grant(again)
  local first, last = raise(KEYS[4], nil, ARGV[5] == '1')
  if again then prolong(ARGV[4]) else take(ARGV[4]) end
  if first == last and not again then return first end
  return {again and 2 or 1, first, last}
end

if not other_seat and redis.call('EXISTS', lock, KEYS[2]) == 0 then return grant() end
