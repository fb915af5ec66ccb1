-- An owner of weight n has n - 1 more members beside its own, so that counting members counts
-- permits, in every release. Gives them a `deadline`, or without one removes them.
local function mark_weight(id, deadline)
  local hold, total = string.match(id, '^redlock1 (%S+) %S+ %S+ weight=(%d+) ')
  local words = {}
  for number = 2, tonumber(total or 1) do
    if deadline then words[#words + 1] = deadline end
    words[#words + 1] = '#+' .. hold .. ' ' .. total .. ' ' .. number
    -- Lua's stack holds only some thousands of arguments.
    if #words >= 1000 or number == tonumber(total) then
      redis.call(deadline and 'ZADD' or 'ZREM', lock, (table.unpack or unpack)(words))
      words = {}
    end
  end
end
