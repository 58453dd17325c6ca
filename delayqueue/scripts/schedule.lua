-- Schedules entries; the earliest time wins.
--
-- ARGV  3 "1" to cut back-offs short, 4 n, then n times (due, id), then any
--       number of (id, note)
-- Returns how many entries were not in the queue before.
local n = tonumber(ARGV[4])
local last = 4 + 2 * n

local ids = {}
for i = 1, n do ids[i] = ARGV[4 + 2 * i] end
if ARGV[3] == '1' then call('HDEL', attempts, unpack(ids)) end
if #ARGV > last then call('HSET', notes, unpack(ARGV, last + 1)) end

local holders, retries = read('HMGET', leased, ids), read('HMGET', attempts, ids)
local pairs, count = {}, 0
for i = 1, n do
  local due = ARGV[3 + 2 * i]
  if holders[i] then
    call('ZADD', parked, 'LT', due, ids[i])
  elseif not retries[i] then
    pairs[count + 1], pairs[count + 2] = due, ids[i]
    count = count + 2
  end
end

local before = call('ZCARD', waiting)
enqueue(pairs)
return call('ZCARD', waiting) - before
