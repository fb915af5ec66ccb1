local time, microseconds
local function now_us()
  if not microseconds then
    time = redis.call('TIME')
    microseconds = time[1] * 1000000 + time[2]
  end
  return microseconds
end

-- A whole number as text. Lua would write a large one with an exponent, and lose digits, and on a
-- 32-bit server '%d' would overflow.
local function whole(number)
  -- Formatting is slow, and a token is nearly always the clock, whose digits are at hand.
  if number == microseconds and number % 1000000 >= 100000 then return time[1] .. time[2] end
  return string.format('%.0f', number)
end
