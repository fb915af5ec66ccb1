-- Tells one life of a master from the next, and keeps its grace in the key `life`. A key before
-- that one only leads a proxy to the right shard. `LifeCheck` explains the flags and reads the reply.
local life = KEYS[#KEYS]
local grace, first_grace, more_grace = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local known_life, address = ARGV[4], ARGV[5]
local function says(flag) return string.find(ARGV[6], flag, 1, true) end
--#include numbers
--#include vitals

local longest_grace = math.max(grace, 30000)
local text = says('no_info') and '' or info()
local vitals, uptime = read_vitals(text), tonumber(field(text, 'uptime_in_seconds') or '')
-- After INFO, so that the start cannot seem earlier than it was. The uptime is in whole seconds.
local now = math.floor(now_us() / 1000)
local started = uptime and math.min(now, (math.floor(now / 1000) - uptime + 1) * 1000)

local stored, record = redis.call('GET', life), {}
for name, value in string.gmatch(stored or '', '(%a+)=(%S+)') do record[name] = value end
local since, ends = tonumber(record.since or now), tonumber(record.ends or 0)

-- A snapshot of Redis 6 can keep the scripts too. But its one interpreter is at a random address in
-- each process. Other servers may have several, and lack the debugger's `breakpoint`.
local interpreter = redis.breakpoint and not redis.REDIS_VERSION_NUM and redis.sha1hex(tostring(redis)) or nil

local changed
if vitals.life then
  changed = record.run ~= vitals.run or vitals.promotion and vitals.promotion ~= record.promotion
else
  changed = not stored or says('uncached') or address ~= '' and address ~= (record.address or address)
    or interpreter ~= (record.interpreter or interpreter)
end
-- A flush removes the record too, but is no new life.
local same_life = says('same_link') or known_life == vitals.life

if changed then
  local of_this_life = stored and not record.run and started and since >= started - 2000
  local had_earlier = stored and not of_this_life or vitals.promotion or known_life ~= '' and says('recent')
  if not of_this_life then record, ends = {id = whole(now_us())}, 0 end
  record.run, record.promotion = vitals.run, vitals.promotion
  -- Loading a snapshot counts as uptime, and a promotion has no known time.
  since = same_life and says('open') and 0 or not had_earlier and started or now
  record.grace, record.earlier = '0', had_earlier and '1' or nil
  if had_earlier and started and now - started < longest_grace then record.outage = '1' end
end
-- The longest grace of any client counts.
if grace > tonumber(record.grace or 0) then
  ends, record.grace = math.max(ends, since + (record.earlier and grace or first_grace)), ARGV[1]
end
if address ~= '' then record.address = address end
record.interpreter = interpreter

local id = vitals.life or record.id
if says('recent') and known_life ~= '' and known_life ~= id and not same_life then
  ends, record.outage = math.max(ends, since + grace), '1'
end
if says('reclaiming') and now < ends then
  ends, record.outage = math.max(ends, math.min(now + more_grace, since + longest_grace)), '1'
end

-- Any evicted key may have been a lock, so its holder gets the same time to come back.
local evicted_at = tonumber(record.evictedat or 0)
if text ~= '' and vitals.evicted ~= (record.evicted or '0') then
  record.evicted, evicted_at = vitals.evicted, now
end

-- A clock that steps back must not bring a grace back, or make one last longer.
ends = now < ends and math.min(ends, now + longest_grace) or 0
evicted_at = now < evicted_at + longest_grace and math.min(evicted_at, now) or 0
record.since, record.ends, record.evictedat = whole(since), whole(ends), whole(evicted_at)
if says('forced') then record.forced = whole((record.forced or 0) + 1) end

local offset = tonumber(field(text, 'master_repl_offset') or 0)
local replicas, least_offset, most_lag = 0, offset, 0
for theirs, lag in string.gmatch(text, ',state=online,offset=(%d+),lag=(%d+)') do
  replicas = replicas + 1
  least_offset, most_lag = math.min(least_offset, tonumber(theirs)), math.max(most_lag, tonumber(lag))
end
-- A master that is cut off soon stops listing the replicas on the other side. So their number is
-- learnt, and after ten minutes lowered, only from a client that sees most of those who could replace it.
local confirmed = text ~= '' and says('confirmed') and (known_life == '' or known_life == id)
local syncs = tonumber(field(text, 'sync_full') or 0) + tonumber(field(text, 'sync_partial_ok') or 0)
-- One that has ever had a replica may have lost touch with it just now.
if confirmed and not record.replicas then record.replicas = whole(math.min(syncs, 1)) end
local most = tonumber(record.replicas or -1)
if replicas >= most then record.fewer = nil end
if confirmed and replicas < most then record.fewer = record.fewer or whole(now) end
if confirmed and (replicas > most or now > tonumber(record.fewer or now) + 600000) then
  most, record.replicas, record.fewer = replicas, whole(replicas), nil
end
-- Each synchronisation since the count may have been a new replica's, which no client saw.
if confirmed and replicas >= tonumber(field(text, 'connected_slaves') or 0) then record.syncs = whole(syncs) end
local unseen = syncs - tonumber(record.syncs or syncs + 1)

local words = {}
for name, value in pairs(record) do words[#words + 1] = name .. '=' .. value end
table.sort(words)
if table.concat(words, ' ') ~= stored then
  -- PERSIST comes first because a full server allows it, and would refuse SET.
  redis.call('PERSIST', life)
  redis.call('SET', life, table.concat(words, ' '))
end

return {
  1, id, record.id .. ':' .. (record.forced or 0), math.max(ends - now, 0), record.outage and 1 or 0,
  text == '' and '' or vitals.summary, vitals.evicted, math.max(evicted_at + grace - now, 0),
  vitals.policy or '', vitals.nearly_full and 1 or 0, offset, replicas, least_offset,
  most_lag * 1000 + now % 1000, unseen < 0 and -1 or most + unseen, now,
}
