-- KEYS: lock. ARGV: owner, rule, ms, depth. Returns 1 if the owner holds the lock, else 0.
if not holds() then return 0 end
prolong(ARGV[3], ARGV[4])
return 1
