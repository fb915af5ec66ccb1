-- One run, which is then remembered. `rule` is "<ms to remember> skip" or "<ms to remember> retry".
-- The key is a string, which every release takes for a busy lock that it may force. Once a run with
-- "skip" has begun, the key outlasts its lease by the time to remember, so a crash is remembered too.
local memory, on_crash = string.match(rule, '^(%d+) (%a+)$')
local finished = 'redlock1-done'

-- The key's runner and the time left of its lease, which is negative after a crash.
local function run()
  local runner, after_lease = string.match(peek('GET', lock) or '', '^(.*) once=(%d+)$')
  if runner then return runner, redis.call('PTTL', lock) - after_lease, after_lease end
end

function holds()
  local runner, left = run()
  return runner == owner and left >= 0
end

function take(ms) redis.call('SET', lock, owner .. ' once=0', 'NX', 'PX', ms) end

-- PEXPIRE comes first because a full server allows it, and would refuse SET.
function prolong(ms, depth)
  local _, left, after_lease = run()
  left = math.max(tonumber(ms), left + 1)
  redis.call('PEXPIRE', lock, whole(left + after_lease))
  if depth == '1' and on_crash == 'skip' and after_lease == '0' then
    redis.call('SET', lock, owner .. ' once=' .. memory, 'PX', whole(left + memory))
  end
end

function drop() redis.call('DEL', lock) end

-- The PERSIST of a key that is not there is a write that a full server allows.
function finish()
  if run() == owner then drop() end
  if redis.call('EXISTS', lock) == 1 then return end
  redis.call('PERSIST', lock)
  redis.call('SET', lock, finished, 'PX', memory)
end

function next_expiry()
  local runner, left = run()
  return runner and left >= 0 and left
end

function progress(told)
  if told or peek('GET', lock) == finished then return 'finished' end
  local runner, left = run()
  if runner then return left < 0 and 'done' or runner end
end
