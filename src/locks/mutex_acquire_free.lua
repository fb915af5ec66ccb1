-- What acquire.lua does for a free mutex and one token. This is the commonest call, so it stands
-- before kind.lua, whose functions Lua would make anew each time.
if ARGV[5] == '0' and redis.call('EXISTS', KEYS[1], KEYS[2]) == 0 then
  local time = redis.call('TIME')
  local token = time[1] * 1000000 + time[2]
  local before = tonumber(redis.call('SET', KEYS[4], string.format('%d', token), 'GET')) or 0
  if before >= token then
    token = before + 1
    redis.call('SET', KEYS[4], string.format('%d', token))
  end
  redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[4])
  return token
end
