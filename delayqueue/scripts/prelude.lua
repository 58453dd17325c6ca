-- Heads every script. Times are Unix milliseconds.
--
-- KEYS  1 waiting   sorted set  id -> when it is due, by the takers' clock
--       2 leased    hash        id -> token of the Take that holds it
--       3 parked    sorted set  id -> a schedule made while it is leased
--       4 leases    sorted set  token -> when it runs out, by Redis's clock
--       5 batches   hash        token -> its ids, packed; token# -> how many are unsettled
--       6 attempts  hash        id -> retries in a row; such an entry is backing off
--       7 notes     hash        id -> the caller's note
-- ARGV  1 the channel that wakes takers, 2 the shard's number
--
-- An id is in waiting or in leased, never in both.
local waiting, leased, parked, leases, batches, attempts, notes = unpack(KEYS)
local call = redis.call

local function clock()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function first_score(key)
  return tonumber(call('ZRANGE', key, 0, 0, 'WITHSCORES')[2])
end

-- Reads many fields of a key that is usually absent, and then costs nothing.
local function read(command, key, ids)
  if #ids == 0 or call('EXISTS', key) == 0 then return {} end
  return call(command, key, unpack(ids))
end

-- Adds {score, id, ...} to waiting, earliest first, and wakes the takers if the
-- head moved up. They also poll, so a user who may not PUBLISH loses only time.
local function enqueue(pairs)
  if #pairs == 0 then return end
  local before = first_score(waiting)
  call('ZADD', waiting, 'LT', unpack(pairs))
  local head = first_score(waiting)
  if head ~= before then
    redis.pcall('PUBLISH', ARGV[1], string.format('%s %.0f', ARGV[2], head))
  end
end

-- Keeps the ids that token still holds.
local function held_by(token, ids)
  local holders, held, n = read('HMGET', leased, ids), {}, 0
  for i = 1, #holders do
    if holders[i] == token then
      n = n + 1
      held[n] = ids[i]
    end
  end
  return held
end

-- All the ids that token still holds.
local function batch_of(token)
  local packed, unsettled = unpack(call('HMGET', batches, token, token .. '#'))
  if not packed then return {} end
  local ids = cmsgpack.unpack(packed)
  return #ids == tonumber(unsettled) and ids or held_by(token, ids)
end

local function forget(token)
  call('ZREM', leases, token)
  call('HDEL', batches, token, token .. '#')
end

