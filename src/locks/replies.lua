-- The replies of an acquire, which `read_vote` reads.

local function granted(first_token, last_token, repeated, wanted)
  if first_token == last_token and not repeated and not wanted then return first_token end
  return {repeated and 2 or 1, first_token, last_token, wanted and 1 or 0}
end

local function busy(changes_in, seat, unheard, news, done_for)
  return {0, changes_in or -1, seat or -1, unheard and 1 or 0, news, news and (done_for or -1)}
end

local function conflict(their_rule) return {-1, their_rule} end
