-- Raises the counter to `token`, and returns its new value, if the owner holds the lock; else 0.
local lock, counter = KEYS[1], KEYS[2]
local owner, rule, token, with_block = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4] == '1'
--#include numbers
--#include tokens
--#include kind
--#include @kind@

if not holds() then return 0 end
local _, last = raise(token, with_block)
return last
