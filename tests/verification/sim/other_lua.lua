-- Runs a script under this interpreter, on the replies that it got under Lua 5.1, and prints what
-- it returns. It fails if the script sends other commands than it did there.
-- usage: lua other_lua.lua SCRIPT EXCHANGES
local exchanges, used = dofile(arg[2]), 0

-- Dragonfly passes a float on as one, where Redis makes it whole. So none may leave a script.
local function check_whole(value)
  assert(math.type(value) ~= 'float', 'a float left the script')
  return value
end

local function answer(...)
  used = used + 1
  assert(used <= #exchanges, 'one command too many')
  local words, reply = table.unpack(exchanges[used])
  assert(select('#', ...) == #words, 'another command than ' .. table.concat(words, ' '))
  for i, word in ipairs({...}) do
    assert(tostring(check_whole(word)) == words[i], word .. ' in ' .. table.concat(words, ' '))
  end
  return reply
end

local function answer_or_raise(...)
  local reply = answer(...)
  if type(reply) == 'table' and reply.err then error(reply.err) end
  return reply
end

local function show(value)
  if not value then return 'nil' end
  if value == true then return '1' end
  if type(value) == 'string' then return '"' .. value .. '"' end
  if type(value) == 'number' then return tostring(check_whole(value)) end
  local items = {}
  for i, item in ipairs(value) do items[i] = show(item) end
  return '[' .. table.concat(items, ' ') .. ']'
end

redis = {call = answer_or_raise, pcall = answer}
for _, step in ipairs(dofile(arg[1])) do print(show(step)) end
assert(used == #exchanges, 'commands are missing')
