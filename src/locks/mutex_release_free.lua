-- What release.lua does for a mutex that nobody waits for; see mutex_acquire_free.lua.
if KEYS[2] and redis.pcall('EXISTS', KEYS[2]) == 0 and redis.pcall('GET', KEYS[1]) == ARGV[1] then
  return redis.call('DEL', KEYS[1])
end
