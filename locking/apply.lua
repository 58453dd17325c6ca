-- Applies a list of operations in order, so that many callers share one call.
-- A lock is Redisson's: a hash with one field, its owner, and a TTL.
--
-- KEYS    the keys of all operations, in order
-- ARGV    four per operation: name, number of keys, owner, number
-- Result  the server's run_id ('' unless something was acquired and INFO is
--         allowed), then per operation an error or {number, owner, missed...},
--         where missed are the indexes, from 0, of the keys it did not get
--
-- An owner names one attempt, so running this twice takes and frees nothing
-- that once would not. The second run reports released keys as missed.

local call, pcall_redis, KEYS = redis.call, redis.pcall, KEYS
local CHANNEL = 'redisson_lock__channel:'

-- A key of another type is someone else's lock, not an error.
local function owns(key, owner)
  return pcall_redis('HEXISTS', key, owner) == 1
end

local function take(key, owner, lease)
  if call('EXISTS', key) == 1 then return false end
  call('HSET', key, owner, '1')
  call('PEXPIRE', key, lease)
  return true
end

-- Asking costs more than publishing a few times. An error counts as yes.
local function anyone_listens()
  local channels = pcall_redis('PUBSUB', 'CHANNELS', CHANNEL .. '*')
  return next(channels) ~= nil or pcall_redis('PUBSUB', 'NUMPAT') ~= 0
end

local ops = {}

function ops.acquire(result, first, last, owner, lease)
  local model -- COPY does take's three commands in one
  for i = first, last do
    local key, taken = KEYS[i], nil
    if model then
      taken = call('COPY', model, key) == 1
    elseif take(key, owner, lease) then
      taken, model = true, key
    end
    if not taken and not owns(key, owner) then result[#result + 1] = i - first end
  end
end

-- A free key counts as missed but is taken, so a lock spreads to a node that
-- was away when it was acquired.
function ops.renew(result, first, last, owner, lease)
  for i = first, last do
    if owns(KEYS[i], owner) then
      call('PEXPIRE', KEYS[i], lease)
    else
      take(KEYS[i], owner, lease)
      result[#result + 1] = i - first
    end
  end
end

-- The result's number is how many waiters were woken.
function ops.release(result, first, last, owner)
  local announce = last - first < 8 or anyone_listens()
  for i = first, last do
    local key = KEYS[i]
    if pcall_redis('HDEL', key, owner) ~= 1 then
      result[#result + 1] = i - first
    elseif announce then
      local name = string.find(key, '{', 1, true) and key or '{' .. key .. '}'
      local woken = pcall_redis('PUBLISH', CHANNEL .. name, '0') -- an ACL may forbid it
      if type(woken) == 'number' then result[1] = result[1] + woken end
    end
  end
end

-- A held key is missed; the result has its PTTL and owner.
function ops.inspect(result, first)
  local ttl = call('PTTL', KEYS[first])
  if ttl ~= -2 then
    result[1], result[2], result[3] = ttl, pcall_redis('HKEYS', KEYS[first])[1] or '', 0
  end
end

-- Raises the fencing counter to at least floor; the result is its value.
function ops.raise(result, first, _, _, floor)
  result[1] = math.max(tonumber(call('GET', KEYS[first]) or 0), tonumber(floor))
  call('SET', KEYS[first], string.format('%.0f', result[1]))
end

-- Advances the fencing counter. The clock, in microseconds, keeps it rising
-- when the counter was lost, and fits a Lua number until the year 2255.
function ops.draw(result, first)
  local now = call('TIME')
  local next_value = tonumber(call('GET', KEYS[first]) or 0) + 1
  ops.raise(result, first, nil, nil, math.max(next_value, now[1] * 1e6 + now[2]))
end

local function run_id()
  local info = pcall_redis('INFO', 'server')
  if type(info) ~= 'string' then return '' end
  local _, at = string.find(info, 'run_id:', 1, true)
  return at and string.match(info, '^%w*', at + 1) or ''
end

local results, first, acquired = { '' }, 1, false
for i = 1, #ARGV, 4 do
  local result, last = { 0, '' }, first + ARGV[i + 1] - 1
  -- One operation's failure, such as an acquire out of memory, spares the rest.
  local ok, err = pcall(ops[ARGV[i]], result, first, last, ARGV[i + 2], ARGV[i + 3])
  results[#results + 1] = ok and result or { err = type(err) == 'table' and err.err or tostring(err) }
  first, acquired = last + 1, acquired or ARGV[i] == 'acquire'
end
if acquired then results[1] = run_id() end
return results
