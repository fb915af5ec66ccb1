-- Ends the hold of `predecessor` and gives the lock to the owner, so that nobody gets in between.
-- It replies as an acquire does: busy means that the predecessor has no hold.
local lock, queue, waiters, counter = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local successor, channel_stem, lease, predecessor = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local owner, rule = successor, ARGV[5]
--#include numbers
--#include tokens
--#include kind
--#include @kind@
--#include replies
--#include queue

if holds() then
  local token = raise()
  prolong(lease)
  return granted(token, token, true)
end

owner = predecessor
local from_writer = succeeds_writer and peek('GET', lock) == predecessor
if not (from_writer or holds()) then return busy() end
-- A full server refuses this write, before anything has changed.
local token = raise()
if from_writer then redis.call('DEL', lock) else drop() end
owner = successor
take(lease)
-- A job's run has begun already.
if finish then prolong(lease, '1') end
if redis.call('EXISTS', queue) == 1 then wake(true) end
return granted(token, token)
