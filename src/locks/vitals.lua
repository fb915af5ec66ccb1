-- What INFO says of whether the server may have forgotten a lock. An ACL may deny INFO.
local function info(...)
  local text = redis.pcall('INFO', ...)
  return type(text) == 'string' and text or ''
end

local function field(text, name)
  local _, last = string.find(text, '\n' .. name .. ':', 1, true)
  return last and string.match(text, '^[^\r\n]*', last + 1)
end

-- `life` differs after each start and each promotion. `policy` is set only if it can evict keys.
local function read_vitals(text)
  local vitals = {run = field(text, 'run_id'), evicted = field(text, 'evicted_keys') or '0'}
  vitals.promotion = string.match(field(text, 'master_replid2') or '', '^0*[^0].*')
  vitals.life = vitals.run and vitals.run .. ':' .. (vitals.promotion or '')
  local limit, policy = tonumber(field(text, 'maxmemory') or 0), field(text, 'maxmemory_policy')
  if limit > 0 and policy ~= 'noeviction' then vitals.policy = policy end
  vitals.nearly_full = vitals.policy and tonumber(field(text, 'used_memory') or 0) >= 0.9 * limit
  vitals.summary = '<' .. (vitals.life or '') .. '/' .. vitals.evicted .. '/' .. (vitals.policy or '')
    .. (vitals.nearly_full and '/full>' or '>')
  return vitals
end

-- `expected` is one letter, and then the summaries that the client has seen. The letter says what
-- must match: "a" all, "l" the life, or "e" the count of evictions, which is the quickest to read.
local function is_as_expected(expected)
  local scope, part = string.sub(expected, 1, 1), nil
  if scope == 'e' then
    part = '/' .. (field(info('stats'), 'evicted_keys') or '0') .. '/'
  else
    local vitals = read_vitals(info())
    part = scope == 'l' and '<' .. (vitals.life or '') .. '/' or vitals.summary
  end
  return string.find(expected, part, 1, true)
end
