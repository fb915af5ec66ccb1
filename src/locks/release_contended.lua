-- The rest of a release: waking whoever is next.
if announcement then publish(announcement_channel, announcement) end

-- A migrating node refuses to look at a key just deleted. Waiters then find out by themselves.
if queued then
  pcall(function()
    local left = ARGV[5] and leave(ARGV[5])
    if held or left then wake(true) end
  end)
end
return held and 1 or 0
