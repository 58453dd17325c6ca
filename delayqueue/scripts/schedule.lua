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

-- Any of the keys may have been evicted or deleted without the others. So an entry
-- counts as leased, or as backing off, only if something will bring it back.
local live = {}
local function holds(token)
  if live[token] == nil then live[token] = call('ZSCORE', leases, token) ~= false and call('HEXISTS', batches, token) == 1 end
  return live[token]
end

local holders, retries = read('HMGET', leased, ids), read('HMGET', attempts, ids)
local pairs, count = {}, 0
for i = 1, n do
  local due, id = ARGV[3 + 2 * i], ids[i]
  if holders[i] and holds(holders[i]) then
    call('ZADD', parked, 'LT', due, id)
  elseif not (retries[i] and call('ZSCORE', waiting, id)) then
    if holders[i] then call('HDEL', leased, id) end
    pairs[count + 1], pairs[count + 2] = due, id
    count = count + 2
  end
end

local before = call('ZCARD', waiting)
enqueue(pairs)
return call('ZCARD', waiting) - before
