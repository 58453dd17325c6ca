-- Ends leases of one token. An id that the token no longer holds is left alone.
--
-- ARGV  3 token, 4 n, then n finished ids, then any number of (id, due, attempts);
--       or 3 token alone, which finishes all that it holds
-- Returns how many leases ended.
local token, last = ARGV[3], 4 + tonumber(ARGV[4] or 0)
local pairs, ended = {}, 0

local function put_back(id, due)
  pairs[#pairs + 1] = due
  pairs[#pairs + 1] = id
end

local done = ARGV[4] and held_by(token, { unpack(ARGV, 5, last) }) or batch_of(token)
if #done > 0 then
  ended = call('HDEL', leased, unpack(done))
  if call('EXISTS', attempts) == 1 then call('HDEL', attempts, unpack(done)) end
  local scheduled, gone = read('ZMSCORE', parked, done), done
  if #scheduled > 0 then
    call('ZREM', parked, unpack(done))
    gone = {}
    for i, id in ipairs(done) do
      if scheduled[i] then put_back(id, scheduled[i]) else gone[#gone + 1] = id end
    end
  end
  if #gone > 0 and call('EXISTS', notes) == 1 then call('HDEL', notes, unpack(gone)) end
end

for i = last + 1, #ARGV, 3 do
  local id, due, tries = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  if call('HGET', leased, id) == token then
    ended = ended + call('HDEL', leased, id)
    local scheduled = call('ZSCORE', parked, id)
    if scheduled then call('ZREM', parked, id) end
    if tries == '0' then
      call('HDEL', attempts, id)
      if scheduled and tonumber(scheduled) < tonumber(due) then due = scheduled end
    else
      call('HSET', attempts, id, tries)
    end
    put_back(id, due)
  end
end

enqueue(pairs)
if ended > 0 and call('HINCRBY', batches, token .. '#', -ended) <= 0 then forget(token) end
return ended
