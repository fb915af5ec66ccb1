-- Returns the eviction policy of a server that is too full to be trusted with a lock; else nothing.
--#include vitals
local vitals = read_vitals(info())
return vitals.nearly_full and vitals.policy or ''
