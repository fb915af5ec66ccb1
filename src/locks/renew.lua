-- Makes the owner's hold last at least `ms`, and returns a time in microseconds that is below the
-- token of any later grant. Returns 0 if the owner has no hold.
local lock = KEYS[1]
local owner, rule, ms, depth = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
--#include numbers
--#include kind
--#include @kind@

if not holds() then return 0 end
prolong(ms, depth)
return now_us() - 1
