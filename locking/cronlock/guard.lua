-- Holds or gives up the old job's lock, for one of any number of guards.
--
-- KEYS[1]  the lock: a string, its expiry in Unix milliseconds
-- KEYS[2]  a hash: 'value' is what the guards last wrote to the lock, and each
--          other field is a guard, with its own expiry
-- ARGV     'hold' or 'leave', the guard's ID, the lease in milliseconds
-- Result   0: done. Above 0: the old job has the lock for so many more
--          milliseconds. -1: the lock's value is not a time.

local lock, guards = KEYS[1], KEYS[2]
local action, guard, lease = ARGV[1], ARGV[2], ARGV[3]

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local value = redis.call('GET', lock)
local ours = value and value == redis.call('HGET', guards, 'value')

local others = 0
local fields = redis.call('HGETALL', guards)
for i = 1, #fields, 2 do
  if fields[i] ~= 'value' then
    if fields[i] == guard or tonumber(fields[i + 1]) <= now then
      redis.call('HDEL', guards, fields[i])
    else
      others = others + 1
    end
  end
end

if action == 'leave' then
  if others == 0 then
    redis.call('DEL', guards)
    if ours then redis.call('DEL', lock) end
  end
  return 0
end

local expiry = string.format('%.0f', now + lease)
redis.call('HSET', guards, guard, expiry)
redis.call('PEXPIRE', guards, lease)

-- As in the old protocol the stored time decides, since a job that died between
-- SETNX and EXPIRE left no TTL.
if value and not ours then
  if not string.match(value, '^%d+$') or #value > 15 then return -1 end
  if tonumber(value) >= now then return value - now + 1 end
end
redis.call('SET', lock, expiry, 'PX', lease)
redis.call('HSET', guards, 'value', expiry)
return 0
