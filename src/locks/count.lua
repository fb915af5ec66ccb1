-- A number that changes with the count of a shared lock's holders, and is cheap however many there are.
-- It writes nothing.
local lock = KEYS[1]
--#include numbers

local shape = redis.call('TYPE', lock).ok
if shape == 'zset' then return redis.call('ZCOUNT', lock, whole(now_us() / 1000), '+inf') end
return shape == 'hash' and tonumber(redis.pcall('HLEN', lock)) or 0
